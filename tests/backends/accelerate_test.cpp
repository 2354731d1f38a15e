#include <fmt/format.h>

#include <set>

#include "backends/accelerate/export.h"
#include "backends/export/export_data.h"
#include "program/edit.h"
#include "program/files.h"
#include "program/print.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

class Accelerate : public ::testing::Test {
 protected:
  Finished export_lines(const std::string& lines, const std::string& to = "accelerate",
                        Names more = {}) const {
    more.insert(more.begin(),
                {"export", folder.write("t.case", "gpufuzz 1\n" + lines), "--to", to});
    return run_gpufuzz(folder, more);
  }

  std::string write_script(const std::string& name, const std::string& commands) const {
    std::string path = folder.write(name, "#!/bin/sh\n" + commands + "\n");
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return path;
  }

  /// Whether this machine's GHC has the module.
  bool ghc_has(const std::string& module) const {
    folder.write("Probe.hs", "import " + module + " ()\nmain = pure ()\n");
    return run_command(folder, {"sh", "-c", "ghc -fno-code Probe.hs"}).status == 0;
  }

  Finished run_exported(const std::string& text, const std::string& cache = "cache") const {
    folder.write("Main.hs", text);
    return run_command(folder, {"env", "XDG_CACHE_HOME=" + folder / cache, "sh", "-c",
                                "ghc -v0 -threaded -rtsopts Main.hs && ./Main"});
  }

  std::set<std::string> kernels_in(const std::string& cache) const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / cache)) {
      if (entry.path().extension() == ".so") {
        names.insert(entry.path().filename());
      }
    }
    return names;
  }

  Scratch folder;
};

constexpr const char* kStressedLines =
    "nursery 64KiB\ncap 1MiB\npoison nan\nx = input i32[2] values=[3,4] external\n"
    "y = input f32[2] seed=1 | seed=2\nunused = neg x\nsum = add y y fused\nz = sqrt sum\n"
    "collect launch=2\nstall 70ms launch=1\noutput z\n";

/// Loops, with ops before, between and after them, and with each way to read a name.
constexpr const char* kLoops = R"(a = input i32[5] seed=1 via=use
b = input i32[5] seed=2 | seed=3
c = mul a b fused
r s t = loop 3 p=a q=c u=a {
  d = add p b
  e = loop 2 f=d {
    g = sub f q
    yield g
  }
  yield e p c
}
h = max r s
k = loop 2 m=h {
  n = xor m t
  yield n
}
)";

/// Each op that the worker declares, with each of its calls, side by side.
Program every_op_and_call(DTypes left_out = {}) {
  const Capabilities backend = accelerate::declared("accelerate", "native");
  Random random(1);
  // These calls apply only to some shapes. With run_n, a kernel's arguments keep the inputs' order.
  Program all = case_of(R"(m = input i32[3,4] seed=1
v = input i32[4] seed=2
row = slice m start=1 stop=2 via=slice
copies = broadcast m shape=[3,2,4] axes=[0,2] via=replicate
wrapped = stencil v weights=[1,2,3] edge=wrap via=vector
mirrored = stencil2d m size=5 weights=[1,2,3,4,5,6,7,8,9,1,2,3,4,5,6] edge=mirror
output row copies wrapped mirrored via=run_n)")
                    .program;
  for (const Op op : all_of<Op>()) {
    const std::vector<DType> dtypes = (backend.ops[static_cast<size_t>(op)] - left_out).values();
    const auto calls = backend.calls.find(name_of(op));
    Names vias = calls == backend.calls.end() ? Names() : calls->second;
    vias.emplace_back();
    for (size_t i = 0; i < vias.size() && !dtypes.empty();) {
      auto program = single_op_program(random, backend, op, random.pick(dtypes));
      if (program && std::ranges::all_of(types_in(*program), [](const auto& named) {
            return named.second.elements() > 0 && named.second.elements() <= 40;
          })) {
        Block& block = program->statements;
        for_each<Compute>(block, [&](Compute& compute) { compute.placement.via = vias[i]; });
        for_each_name(block, [&](Name& name) { name += fmt::format("_{}{}", name_of(op), i); });
        all.statements.insert(all.statements.end(), block.begin(), block.end());
        ++i;
      }
    }
  }
  return all;
}

TEST_F(Accelerate, DoctorSaysWhatIsMissing) {
  const Environment nowhere{{"GPUFUZZ_ACCELERATE", folder / "nothing"},
                            {"GPUFUZZ_PYTHON", folder / "nothing"}};
  EXPECT_THAT(run_gpufuzz(folder, {"doctor"}, nowhere).out, HasSubstr("with GHC and cabal"));
  expect_refusal(run_gpufuzz(folder, {"--backend", "accelerate"}, nowhere), 3,
                 "docs/accelerate.md");
}

TEST_F(Accelerate, AWorkerThatLacksTheDriverSaysHowToBuildWithoutIt) {
  const std::string worker = write_script(
      "worker",
      "echo 'error while loading shared libraries: libcuda.so.1: cannot open shared object' >&2\n"
      "exit 127");
  expect_refusal(run_gpufuzz(folder, {"--backend", "accelerate:interpreter"},
                             {{"GPUFUZZ_ACCELERATE", worker}}),
                 3, "the cabal flag -ptx");
}

TEST_F(Accelerate, ACampaignBuildsAndRunsItsExportAndDraftsAnIssue) {
  const Environment wrong_worker{
      {"GPUFUZZ_ACCELERATE",
       write_script("worker", "exec " + altered_example(folder, "operator.sub", "operator.add"))}};
  const auto campaign = [&](const std::string& name, const std::string& ghc) {
    Environment environment = wrong_worker;
    environment["GPUFUZZ_GHC"] = write_script("ghc", ghc);
    const Finished found = run_gpufuzz(folder,
                                       {"--backend", "accelerate:native", "--seed", "1",
                                        "--max-findings", "1", "--jobs", "1", "--out", name},
                                       environment);
    EXPECT_EQ(found.status, 1) << found.out << found.err;
    return read_summary(folder / name)["findings"][0];
  };
  const auto issue_in = [&](const std::string& name) {
    const Finished shown = run_command(folder, {"sh", "-c", "cat " + name + "/case-*/issue.md"});
    return shown.out;
  };
  const auto built = campaign(
      "built", R"(printf '#!/bin/sh\necho 7 of 10 runs are wrong; exit 1' > "$5"; chmod +x "$5")");
  EXPECT_EQ(built["export_fails"], 7);
  EXPECT_EQ(built["export_runs"], 10);
  EXPECT_THAT(issue_in("built"),
              ::testing::AllOf(HasSubstr("# Wrong result from `-`"), HasSubstr("```haskell"),
                               HasSubstr("fails 7 of 10 runs")));
  EXPECT_EQ(run_command(folder, {"sh", "-c", "ls built/case-*/"}).out, "Main.hs\nissue.md\n");

  EXPECT_EQ(campaign("unbuilt", "echo Could not find module >&2; exit 1")["export_runs"], 0);
  EXPECT_THAT(issue_in("unbuilt"), ::testing::ContainsRegex("could not be run.*find module"));
}

TEST_F(Accelerate, AnExportQuotesOnlyTheIdiomsThatItNeeds) {
  const std::string text =
      export_lines("x = input f16[4] seed=1\ny = scan x via=scanl_prime\nz = round y\noutput z\n")
          .out;
  for (const char* part : {"\nscanByExclusive ::", "\nifPresent ::", "\nwhole ::", "DIM1 Half"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, ::testing::AllOf(Not(HasSubstr("foldByScan")), Not(HasSubstr("\nstall ::"))));
}

TEST_F(Accelerate, EveryDeclaredOpAndCallCanBeExported) {
  const Finished exported = export_lines(print_program(every_op_and_call()));
  EXPECT_EQ(exported.status, 0) << exported.err;
  for (const char* part :
       {"viaPairs (", "selectWhole (", "A.replicate (", "(slice (", "sliceByFilter",
        "foldByPermute", "foldByScan", "scanFromTheRight", "permute const"}) {
    EXPECT_THAT(exported.out, HasSubstr(part));
  }
}

TEST_F(Accelerate, AnExportHoldsTheCasesStressAndItsCommand) {
  const std::string text = export_lines(kStressedLines).out;
  for (const char* part : {"stall 1 70000", "(`P.elem` [2])", "stressMemory 1048576 0x7ffa5a5a",
                           "v_x <- lent ptx early", "unwanted v_x = v_unused",
                           "ptx <- defaultTarget", "\ndefaultTarget = do", "A.map sqrt v_sum",
                           "(compute v_y) (compute v_y)", "./Main +RTS -A65536"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(export_lines(kStressedLines, "accelerate:interpreter").out, Not(HasSubstr("stall")));
}

TEST_F(Accelerate, ANoteStaysAComment) {
  const std::string text =
      export_lines("# {-# OPTIONS_GHC -F #-}\nx = input i32[1] seed=1\noutput x\n").out;
  EXPECT_THAT(text, HasSubstr("\n-- > {-# OPTIONS_GHC -F #-}\n"));
}

TEST_F(Accelerate, ExportRefusesWhatItCannotWrite) {
  expect_refusal(export_lines("x = input i32[1] seed=1\noutput x\n", "builtin"), 2, "choose from");
  expect_refusal(export_lines("x = input u8[2000000] seed=1\noutput x\n"), 2, "reduce it first");
  const std::string plain = "x = iota i32[1]\noutput x\n";
  expect_refusal(export_lines(plain, "julia", {"--nofib", "Issue1"}), 2, "needs --to accelerate");
  expect_refusal(export_lines(plain, "accelerate", {"--nofib", "A where"}), 2, "name of a module");
  expect_refusal(export_lines(kStressedLines, "accelerate", {"--nofib", "Issue1"}), 2,
                 "cannot apply");
  const std::string path = folder.write("kept.case", "gpufuzz 1\nx = iota i32[1]\noutput x\n");
  expect_refusal(run_gpufuzz(folder, {"export", path, "--to", "accelerate", "-o", path}), 2,
                 "another name");
}

TEST_F(Accelerate, ExportsForTheGpuCompile) {
  if (!ghc_has("Data.Array.Accelerate.LLVM.PTX")) {
    GTEST_SKIP() << "there is no ghc with accelerate-llvm-ptx";
  }
  for (const char* lines : {kStressedLines, "x = iota u8[2]\ncollect\noutput x via=run\n"}) {
    const Finished compiled =
        run_command(folder, {"ghc", "-fno-code", folder.write("Main.hs", export_lines(lines).out)});
    EXPECT_EQ(compiled.status, 0) << compiled.err;
  }
}

TEST_F(Accelerate, AnExportCompilesTheKernelsThatTheWorkerDoes) {
  if (!why_missing("accelerate:native").empty() || !ghc_has("Data.Array.Accelerate.LLVM.Native")) {
    GTEST_SKIP() << "there is no worker, or no ghc, with accelerate-llvm-native";
  }
  // Accelerate cannot compile a constant of type Half; see corpus/accelerate/half-constant.case.
  Names programs{print_program(every_op_and_call({DType::F16}))};
  for (const std::string via : {"", " via=run", " via=run_n", " via=steps"}) {
    programs.push_back(kLoops + ("output k c b" + via + "\n"));
  }
  for (const std::string& lines : programs) {
    const Finished ran = run_exported(export_lines(lines, "accelerate:native").out, "export");
    EXPECT_EQ(ran.status, 0) << lines << ran.out << ran.err;
    const Finished replay =
        run_gpufuzz(folder, {"replay", "t.case", "--backend", "accelerate:native", "--runs", "2"},
                    {{"XDG_CACHE_HOME", folder / "worker"}});
    EXPECT_EQ(replay.status, 0) << lines << replay.out << replay.err;
    EXPECT_GT(kernels_in("worker").size(), 0);
    EXPECT_EQ(kernels_in("export"), kernels_in("worker")) << lines;
    std::filesystem::remove_all(folder / "export");
    std::filesystem::remove_all(folder / "worker");
  }
}

/// The line that ends a script which stands in for clang.
std::string run_real_clang() {
  const std::string given = variable_in({}, "ACCELERATE_LLVM_CLANG_PATH");
  return "exec " + shell_quote(given.empty() ? "clang" : given) + " \"$@\"";
}

TEST_F(Accelerate, ABrokenClangIsNoFindingAndAnotherClangHasAnotherCache) {
  if (const std::string why = why_missing("accelerate:native"); !why.empty()) {
    GTEST_SKIP() << why;
  }
  const std::string real = run_real_clang();
  const auto replay = [&](const std::string& op, const std::string& before, Names flags = {}) {
    const std::string lines = "gpufuzz 1\nx = input i32[2] seed=1\ny = " + op + " x\noutput y\n";
    flags.insert(flags.begin(), {"replay", folder.write("t.case", lines), "--backend",
                                 "accelerate:native", "--runs", "1"});
    return run_gpufuzz(
        folder, flags,
        {{"XDG_CACHE_HOME", folder / "cache"},
         {"ACCELERATE_LLVM_CLANG_PATH", write_script("clang", before + "\n" + real)}});
  };
  const std::string broken = R"(case " $* " in *" -c "*) exit 1 ;; esac)";
  EXPECT_EQ(replay("neg", "").status, 0);
  expect_refusal(replay("abs", broken), 3, "cannot compile a kernel");
  EXPECT_EQ(replay("abs", broken, {"--bisect"}).status, 125);
  // This one still compiles the kernel that the worker tries at its start.
  const std::string once = R"(case " $* " in *" -c "*) mkdir used || exit 1 ;; esac)";
  EXPECT_EQ(replay("abs", once).status, 3);

  const auto caches = [&] { return run_command(folder, {"sh", "-c", "ls cache/*/* | wc -l"}).out; };
  EXPECT_EQ(caches(), "1\n");
  EXPECT_EQ(
      replay("neg", R"([ "$1" != --version ] || { ()" + real + "); echo patched; exit; }").status,
      0);
  EXPECT_EQ(caches(), "2\n");
}

TEST_F(Accelerate, AKernelThatDoesNotCompileIsNamedByTheCompilersError) {
  if (const std::string why = why_missing("accelerate:native"); !why.empty()) {
    GTEST_SKIP() << why;
  }
  const std::string clang = write_script("clang", R"(case " $* " in *" -c "*)
      cat >code; grep -q llvm.abs code && { echo "<stdin>:4:3: error: no abs here" >&2; exit 1; }
      exec <code ;; esac
    )" + run_real_clang());
  const auto replayed = run_gpufuzz(
      folder,
      {"replay",
       folder.write("t.case", "gpufuzz 1\nx = input i32[2] seed=1\ny = abs x\noutput y\n"),
       "--backend", "accelerate:native", "--runs", "1"},
      {{"XDG_CACHE_HOME", folder / "cache"}, {"ACCELERATE_LLVM_CLANG_PATH", clang}});
  EXPECT_EQ(replayed.status, 1);
  EXPECT_THAT(replayed.out, HasSubstr("a kernel does not compile: no abs here\n"));
}

TEST_F(Accelerate, ANofibTestPassesAndNoticesAWrongValue) {
  if (!ghc_has("Data.Array.Accelerate") || !ghc_has("Test.Tasty.HUnit")) {
    GTEST_SKIP() << "there is no ghc with accelerate and tasty-hunit";
  }
  // Accelerate does not expose the module that the suite's tests import.
  folder.write("Base.hs",
               "{-# LANGUAGE RankNTypes #-}\n"
               "module Data.Array.Accelerate.Test.NoFib.Base where\n"
               "import Data.Array.Accelerate.Interpreter\n"
               "type RunN = forall f. Afunction f => f -> AfunctionR f\n");
  folder.write("Suite.hs",
               "import Data.Array.Accelerate.Interpreter\n"
               "import Data.Array.Accelerate.Test.NoFib.Issues.Issue7\n"
               "import Test.Tasty\nmain = defaultMain (test_issue7 runN)\n");
  const auto run_suite = [&](const std::string& text) {
    folder.write("Issue7.hs", text);
    return run_command(folder, {"sh", "-c", "ghc -v0 Suite.hs Base.hs Issue7.hs && ./Suite"});
  };
  std::string text =
      export_lines(kLoops + std::string("output k c\n"), "accelerate", {"--nofib", "Issue7"}).out;
  const Finished right = run_suite(text);
  EXPECT_EQ(right.status, 0) << right.out << right.err;
  EXPECT_THAT(run_suite(text.replace(text.find("zipWith (*)"), 11, "zipWith (+)")).out,
              ::testing::AllOf(HasSubstr("FAIL"), HasSubstr("c[0] is ")));
}

TEST_F(Accelerate, ExportsPassOnTheInterpreterAndNoticeAWrongValue) {
  if (!ghc_has("Data.Array.Accelerate")) {
    GTEST_SKIP() << "there is no ghc with accelerate";
  }
  const Finished ran =
      run_exported(export_lines(print_program(every_op_and_call()), "accelerate:interpreter").out);
  EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
  std::string text =
      export_lines("x = input i32[1] values=[5]\ny = add x x\noutput y\n", "accelerate:interpreter")
          .out;
  const Finished wrong = run_exported(text.replace(text.find("zipWith (+)"), 11, "zipWith (*)"));
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.out, HasSubstr("y[0] is 25, expected 10"));
}

}  // namespace
}  // namespace gpufuzz::testing
