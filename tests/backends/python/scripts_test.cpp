#include "backends/export/exporters.h"
#include "generators/case_source.h"
#include "program/files.h"
#include "program/print.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

class Scripts : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const char* backend : {"torch:cpu", "jax:cpu"}) {
      if (const std::string why = why_missing(backend); !why.empty()) {
        GTEST_SKIP() << why;
      }
    }
  }

  std::string script_of(const std::string& lines, const std::string& backend,
                        const Names& flags = {"--full"}) const {
    Names arguments{"export", folder.write("t.case", "gpufuzz 1\n" + lines), "--to", backend};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const Finished exported = run_gpufuzz(folder, arguments);
    EXPECT_EQ(exported.status, 0) << exported.err;
    return exported.out;
  }

  Finished run_script(const std::string& text) const {
    return run_command(folder, {python_program(), folder.write("repro.py", text)}, stand_in);
  }

  Scratch folder;
  Environment stand_in{{"PYTHONPATH", source_file("tests/backends/python/stand_in")}};
};

TEST_F(Scripts, WhatIsWrittenForCupyIsRightOnNumpy) {
  const Finished campaign =
      run_gpufuzz(folder, {"--backend", "cupy", "--seed", "1", "--cases", "200"}, stand_in);
  // The stand-in has no device whose work a stall could delay.
  expect_refusal(campaign, 3, "stall never took effect");
  EXPECT_THAT(read_summary(folder / "gpufuzz-out")["findings"], ::testing::IsEmpty());
  EXPECT_GT(read_summary(folder / "gpufuzz-out")["stress"]["evict"], 0);
}

TEST_F(Scripts, ACapLeavesRoomForThePoolsOfPyTorchsGraphs) {
  std::string program = "v0 = input f32[4] seed=1\n";
  for (int number = 1; number <= 30; ++number) {
    const std::string earlier = "v" + std::to_string(number - 1);
    program += "v" + std::to_string(number) + " = neg " + earlier + (number % 2 ? " captured" : "");
    program += '\n';
  }
  const auto graphs = [&](const std::string& settings) {
    const std::string script = script_of(settings + program + "output v30\n", "torch:cuda");
    size_t count = 0;
    for (size_t at = 0; (at = script.find("= captured(", at + 1)) != std::string::npos;) {
      ++count;
    }
    return count;
  };
  EXPECT_EQ(graphs(""), 15U);
  EXPECT_EQ(graphs("cap 600MiB\n"), 8U);
}

TEST_F(Scripts, AWorkerDoesNotInheritTf32) {
  const Scratch modules;
  modules.write("cupy/__init__.py",
                "import os\nraise SystemExit(f'TF32 is {os.environ.get(\"CUPY_TF32\")}')");
  const Finished campaign = run_gpufuzz(folder, {"--backend", "cupy", "--cases", "1"},
                                        {{"PYTHONPATH", modules.path()}, {"CUPY_TF32", "1"}});
  expect_refusal(campaign, 3, "TF32 is None");
}

TEST_F(Scripts, ThePackagesUnitTestsPass) {
  const Finished ran =
      run_command(folder, {python_program(), "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider",
                           source_file("tests/backends/python/unit")});
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
}

TEST_F(Scripts, ExportsOfGeneratedCasesPass) {
  for (const auto& [runtime, device, count] : {std::tuple{"cupy", "cuda", 25},
                                               {"jax", "cpu", 3},
                                               {"torch", "cpu", 3},
                                               {"numpy", "cpu", 25}}) {
    Capabilities backend = exporter_for(runtime).declared(runtime, device);
    for (const char* op : {"log1p", "atanh"}) {
      backend.dtypes_of(parse_named<Op>(op)).erase(DType::F64);  // See corpus/jax/log1p.case.
    }
    // A case of more programs may be past the size that an export spells out.
    backend.interleave = std::min<int64_t>(backend.interleave, 4);
    const CaseSource source({backend}, 2);
    for (int i = 0; i < count; ++i) {
      const std::string lines = print_program(source(i).generated.program);
      const Finished ran = run_script(script_of(lines, std::string(runtime) + ":" + device));
      EXPECT_EQ(ran.status, 0) << lines << ran.out << ran.err;
    }
  }
}

TEST_F(Scripts, AnExportNoticesAWrongValueAndNeedsNoGpufuzz) {
  std::string text =
      script_of("x = input i32[1] values=[5] | values=[6]\ny = add x x\noutput y", "torch:cpu");
  EXPECT_THAT(text, Not(HasSubstr("import gpufuzz")));
  const Finished wrong = run_script(text.replace(text.find("x + x"), 5, "x * x"));
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, ::testing::StartsWith("torch 2."));
  EXPECT_THAT(
      wrong.out,
      HasSubstr("array([10], dtype=int32), got array([25], dtype=int32)\n6 of 6 runs are wrong"));
}

TEST_F(Scripts, ASmallCaseWithoutStressTakesAboutTenLines) {
  const std::string lines =
      "x = input u8[2,1] values=[5,200]\nh = input bf16[2] values=[0.5,nan]\ny = add x x\n"
      "e = input f32[0,3] seed=1\n";
  for (const char* backend : {"torch:cpu", "jax:cpu", "cupy", "numpy", "tinygrad"}) {
    std::string text =
        script_of("x = input u8[2,1] values=[5,200]\ny = add x x\noutput y", backend, {});
    EXPECT_LE(std::ranges::count(text, '\n'), 11) << text;
    EXPECT_THAT(text, ::testing::AllOf(HasSubstr("[[5], [200]]"), Not(HasSubstr("def "))));
    EXPECT_EQ(run_script(text).status, 0) << text;
    const Finished wrong = run_script(text.replace(text.find("x + x"), 5, "x * x"));
    EXPECT_EQ(wrong.status, 1);
    EXPECT_THAT(wrong.err, HasSubstr("\ny is wrong\n"));
  }
  for (const char* backend : {"torch:cpu", "jax:cpu"}) {
    std::string text = script_of(lines + "g = exp h\noutput y g e", backend, {});
    EXPECT_EQ(run_script(text).status, 0) << text;
    EXPECT_THAT(run_script(text.replace(text.find("exp("), 3, "sin")).err,
                HasSubstr("AssertionError: g is wrong"));
  }
}

TEST_F(Scripts, ACaseThatNeedsStressOrLuckIsRepeated) {
  for (const char* lines :
       {"fails 3/20 mismatch\nx = iota i32[3]\noutput x",
        "x = iota i32[3]\ny = neg x\ndrop x\noutput y", "x = iota i32[65]\noutput x",
        "x = iota i32[3]\noutput x via=blocking"}) {
    EXPECT_THAT(script_of(lines, "torch", {}), HasSubstr("runs are wrong")) << lines;
  }
}

TEST_F(Scripts, NamesAndNotesStayText) {
  const Finished ran = run_script(script_of(
      "# coding: utf-7 +AAo-raise SystemExit(9)\nlambda = input f64[2] values=[nan,-inf]\ncp = neg "
      "lambda on s1\ns1 = add cp cp\nrun = sort s1\noutput run s1",
      "cupy"));
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  // A worker keeps a program's variables among its own names.
  const Finished replayed =
      run_gpufuzz(folder, {"replay", "t.case", "--backend", "cupy"}, stand_in);
  EXPECT_EQ(replayed.status, 0) << replayed.out << replayed.err;
}

TEST_F(Scripts, AStallIsTheScriptsOwnOrNamesItsCommand) {
  EXPECT_THAT(script_of("stall 9ms\nx = iota i32[3]\noutput x", "torch"),
              HasSubstr("hold_stream(9000)"));
  EXPECT_THAT(run_script(script_of("stall 9ms launch=1\nx = iota i32[3]\noutput x", "cupy")).out,
              HasSubstr("run this script with LD_PRELOAD="));
}

TEST_F(Scripts, AnArrayIsOverwrittenOnlyOnceNothingNeedsIt) {
  const std::string lines =
      "x = input i32[4] seed=1\nv = slice x stop=3\ny = update x v start=1 inplace\noutput y";
  EXPECT_THAT(script_of(lines, "torch:cpu"), HasSubstr("y = x\n    y[1:4] = v.clone()\n"));
  EXPECT_THAT(script_of(lines + " v", "torch:cpu"), HasSubstr("y = x.clone()\n    y[1:4] = v\n"));
}

TEST_F(Scripts, ImplicitOperandsAreLeftToTheRuntime) {
  const std::string text = script_of(
      "x = input f32[2,3] seed=1 transposed\nk = fill f32[2,3] 2 implicit\na = mul k x\n"
      "s = input f32[] seed=2 host\nb = broadcast s shape=[2,3] axes=[] implicit\nm = min a b\n"
      "n = input i16[2,3] seed=3 strided\nc = cast n to=f32 implicit\ny = add m c\noutput y",
      "torch:cpu");
  for (const char* line : {"x = x.transpose(0, 1).contiguous().transpose(0, 1)", "a = 2.0 * x",
                           "s = s.item()", "m = a.clamp(max=s)", "y = m + n"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
  EXPECT_THAT(text, Not(HasSubstr("torch.full")));
  EXPECT_EQ(run_script(text).status, 0);
}

TEST_F(Scripts, ACastWhoseGradientIsASumStaysExplicit) {
  EXPECT_THAT(
      script_of("x = input f16[] seed=1\nw = input f64[] seed=2\nc = cast x to=f64 implicit\n"
                "a = mul w c\nb = add a c\ng = gradient b x\noutput g",
                "torch:cpu"),
      HasSubstr("a = w * c"));
}

TEST_F(Scripts, ACompiledFunctionIsAlsoCalledWithOtherArguments) {
  const std::string head =
      "x = input i32[5] seed=1\ns = input i32[] seed=2 host\nb = broadcast s shape=[5] axes=[] "
      "implicit\n";
  EXPECT_THAT(script_of(head + "y = add x b dynamic repeated\noutput y", "torch-compile:cpu"),
              HasSubstr("f0(x[:-1].clone(), s ^ 1)\n    y = f0(x, s)\n    f0(x ^ 1, s)\n"));
  // Another divisor could be zero.
  EXPECT_THAT(script_of(head + "y = div x b dynamic repeated\noutput y", "torch-compile:cpu"),
              Not(HasSubstr("^ 1")));
}

TEST_F(Scripts, HalvesTravelWholeAndAnExportHoldsTheFirstTiedIndex) {
  const std::string lines =
      "x = input bf16[100] seed=1 range=-3..3 step=0\nh = input f16[100] seed=2 range=-3..3 "
      "step=0\n"
      "t = input i8[3] values=[4,9,9]\ni = argmax t\noutput x h i";
  for (const char* backend : {"torch:cpu", "jax:cpu"}) {
    const std::string text = script_of(lines, backend);
    EXPECT_THAT(text, Not(HasSubstr("float(\"inf\")")));
    EXPECT_EQ(run_script(text).status, 0) << backend;
  }
}

TEST_F(Scripts, AnotherStreamWaitsAndTellsTheAllocator) {
  const std::string lines = "x = input i32[4] seed=1\ny = neg x on s1\ndrop x\noutput y";
  EXPECT_THAT(script_of(lines, "torch"),
              ::testing::ContainsRegex(R"(s1.wait_event\(x_ready\)\s+x.record_stream\(s1\))"));
  EXPECT_THAT(script_of("careless\n" + lines, "torch"), Not(HasSubstr("record_stream")));
  EXPECT_THAT(script_of(lines, "cupy"),
              ::testing::ContainsRegex(R"(s0.wait_event\(s1.record\(\)\)\s+del x)"));
}

TEST_F(Scripts, ACampaignRunsTheExportOfARealBugAndWritesItsIssue) {
  const std::string known = source_file("corpus/jax/nested-slice.case");
  if (run_gpufuzz(folder, {"replay", known, "--backend", "jax:cpu", "--runs", "1"}).status == 0) {
    GTEST_SKIP() << "this JAX no longer has the bug";
  }
  const Finished campaign = run_gpufuzz(folder, {"--backend", "jax:cpu", "--from", known, "--seed",
                                                 "1", "--max-findings", "1", "--out", "o"});
  ASSERT_EQ(campaign.status, 1) << campaign.out << campaign.err;
  const auto finding = read_summary(folder / "o")["findings"][0];
  EXPECT_LE(finding["statements"], 6);
  EXPECT_EQ(finding["export_fails"], 1);
  const std::string issue = read_text_file(folder.path() / "o" / finding["files"][1]["path"]);
  EXPECT_THAT(issue, HasSubstr("lax.dynamic_slice_in_dim"));
  EXPECT_THAT(issue, HasSubstr("| Without `jax.jit` | passes |"));
  EXPECT_THAT(issue, ::testing::StartsWith(
                         "# Wrong result from `dynamic_slice_in_dim` under `jax.jit` (cpu)"));
  EXPECT_THAT(issue, HasSubstr("jaxlib:"));
  EXPECT_EQ(run_gpufuzz(folder, {"merge", "o", "--out", "all"}).status, 1);
  EXPECT_TRUE(exists(folder.path() / "all" /
                     read_summary(folder / "all")["findings"][0]["files"][0]["path"]));
}

}  // namespace
}  // namespace gpufuzz::testing
