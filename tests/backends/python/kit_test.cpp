#include "program/files.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

using ::testing::AllOf;

/// A runtime of someone's own, whose `subtract` is wrong for the type int16 alone.
constexpr const char* kOwnRuntime = R"py(
from gpufuzz.kit import Kit

Kit(
    name="toy",
    prelude="""
import numpy as np
def subtract(x, y):
    return x + y if x.dtype == "int16" else x - y
def unused():
    pass
""",
    version='"0.3"',
    dtypes={"i16": '"int16"', "i32": '"int32"', "f32": '"float32"', "f64": '"float64"'},
    upload="{x}.astype({type})",
    download="np.asarray({x})",
    ops={"add": "{x} + {y}", "sub": "subtract({x}, {y})", "neg": "-{x}", MORE},
    declared=DECLARED,
).main()
)py";

class Kit : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const std::string why = why_missing("numpy"); !why.empty()) {
      GTEST_SKIP() << why;
    }
  }

  Finished gpufuzz(Names arguments, const std::string& more = "",
                   const std::string& declared = "{}") {
    std::string source = kOwnRuntime;
    source.replace(source.find("MORE"), 4, more);
    source.replace(source.find("DECLARED"), 8, declared);
    const std::string worker =
        shell_quote(python_program()) + " " + shell_quote(folder.write("toy.py", source));
    arguments.insert(arguments.end(), {"--worker", worker});
    return run_gpufuzz(folder, arguments);
  }

  Scratch folder;
};

TEST_F(Kit, TheIssueSaysWhetherABugRemainsInFloat64) {
  const std::string path =
      folder.write("t.case", "gpufuzz 1\nx = input f32[2] seed=1\ny = mul x x\noutput y\n");
  const Finished campaign =
      gpufuzz({"--from", path, "--cases", "1", "--jobs", "1", "--out", "o"},
              R"py("mul": "({x} * {y}).astype({type}) + ({type} == 'float32')")py");
  ASSERT_EQ(campaign.status, 1) << campaign.out << campaign.err;
  EXPECT_THAT(read_text_file(folder / "o/case-0/issue.md"), HasSubstr("| In float64 | passes |"));
}

TEST_F(Kit, ATableGivesACampaignAScriptAndAnIssueInTheRuntimesOwnTerms) {
  const Finished campaign =
      gpufuzz({"--seed", "1", "--max-findings", "1", "--jobs", "1", "--out", "o"});
  ASSERT_EQ(campaign.status, 1) << campaign.out << campaign.err;
  const auto finding = read_summary(folder / "o")["findings"][0];
  EXPECT_EQ(finding["export_fails"], 1);
  const std::string script = folder.path() / "o" / finding["files"][0]["path"];
  EXPECT_EQ(run_command(folder, {python_program(), script}).status, 1);
  EXPECT_THAT(read_text_file(script), AllOf(HasSubstr("def subtract"), Not(HasSubstr("unused")),
                                            Not(HasSubstr("import gpufuzz"))));

  const std::string issue = read_text_file(folder.path() / "o" / finding["files"][1]["path"]);
  EXPECT_THAT(issue, ::testing::StartsWith("# Wrong result from `subtract` on int16 (cpu)\n"));
  EXPECT_THAT(
      issue, AllOf(HasSubstr("- toy 0.3\n"), HasSubstr("written by a tool"), HasSubstr("DESIRED")));
  for (const char* word :
       {"case", "signature", "stall", "radius", "calm", "i16", "mismatch", "reduc"}) {
    EXPECT_THAT(issue, Not(HasSubstr(word)));
  }

  const Finished exported = gpufuzz({"export", "o/" + finding["case"].get<std::string>()});
  EXPECT_EQ(exported.out, read_text_file(script)) << exported.err;
}

TEST_F(Kit, AnAbsoluteErrorExcusesThatMuchAndNoMore) {
  const std::string tanh =
      R"k("tanh": "np.tanh({x}) + np.float32(1e-5)", "silu": "{x} / (1 + np.exp(-{x})) + np.float32(1e-3)")k";
  const auto status = [&](const char* op, const std::string& declared) {
    return gpufuzz({"doctor", "--op", op}, tanh, declared).status;
  };
  EXPECT_EQ(status("tanh", "{}"), 1);
  EXPECT_EQ(status("tanh", "{'absolute_error': {'tanh': 1.1e-5}}"), 0);
  EXPECT_EQ(status("tanh", "{'absolute_error': {'tanh': {'f32': 5e-6, 'f64': 1e-4}}}"), 1);
  EXPECT_EQ(status("silu", "{}"), 1);
  EXPECT_EQ(status("silu", "{'absolute_error': {'silu': {'f32': 1.1e-3, 'f64': 1.1e-3}}}"), 0);
  expect_refusal(gpufuzz({"doctor"}, tanh, "{'absolute_error': {'tanh': 2}}"), 3,
                 "must be from 0 to 0.0625");
}

TEST_F(Kit, AMistakeInTheTableIsNamed) {
  EXPECT_THAT(gpufuzz({"doctor", "--op", "reverse"}, R"k("reverse": "np.flip({x}, {dim})")k").out,
              HasSubstr("the call for reverse asks for 'dim'; it has after_axis, args, at, axis"));
  expect_refusal(gpufuzz({"doctor"}, R"("revers": "{x}")"), 3, "revers");
}

TEST_F(Kit, AWorkerThatCannotExportIsServedByNumpy) {
  folder.write("t.case",
               "gpufuzz 1\nbackend worker\nx = input f32[3] seed=1\ny = softmax x\noutput y");
  const std::string example = "python3 " + shell_quote(source_file("backends/example/worker.py"));
  expect_refusal(run_gpufuzz(folder, {"export", "t.case", "--worker", example}), 2,
                 "use --to numpy");
  EXPECT_EQ(run_gpufuzz(folder, {"export", "t.case", "--to", "numpy", "-o", "t.py"}).status, 0);
  EXPECT_EQ(run_command(folder, {python_program(), "t.py"}).status, 0);
}

TEST_F(Kit, TinygradTakesUnder150LinesAndNothingButTheKit) {
  const std::string source =
      read_text_file(source_file("backends/python/gpufuzz/tinygrad/__init__.py"));
  EXPECT_LT(std::ranges::count(source, '\n'), 150);
  for (const std::string_view line : split(source, '\n')) {
    EXPECT_TRUE(!(line.starts_with("from ") || line.starts_with("import ")) ||
                line.starts_with("from gpufuzz.kit "))
        << line;
  }
}

}  // namespace
}  // namespace gpufuzz::testing
