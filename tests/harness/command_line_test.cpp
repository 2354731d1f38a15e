#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

TEST(CommandLine, BadUsageAndInputGetOneLineAndStatus2) {
  const Scratch folder;
  folder.write("bad.case", "gpufuzz 1\nx = input i32[4] seed=1\ny = add x\n");
  folder.write("undefined.case", "gpufuzz 1\nx = fill i32[] 0\ny = div x x\noutput y\n");
  folder.write("good.case", "gpufuzz 1\nx = iota i32[2]\noutput x\n");
  folder.write("short.json", R"({"x": [0]})");
  folder.write("other.json", R"({"y": [0]})");
  folder.write("none.json", "{}");
  folder.write("broken.json", "{\n\"x\": [0,,]}");
  for (const auto& [command, cause] : std::vector<std::pair<std::string, std::string>>{
           {"replay bad.case", "bad.case:3: add takes 2"},
           {"eval undefined.case",
            "undefined.case:3: 'y' is undefined: an integer is divided by zero"},
           {"--reduce lost.case", "lost.case: cannot be read"},
           {"--frobnicate", "--frobnicate"},
           {"frobnicate", "unknown command"},
           {"--backend mxnet", "unknown backend 'mxnet'; choose from builtin:cuda"},
           {"--fault typo", "has no fault 'typo'"},
           {"--stress stall,typo", "--stress: unknown stress mode 'typo'"},
           {"--family typo", "unknown family"},
           {"--time soon", "--time: 'soon' is not a duration"},
           {"--jobs 0", "--jobs: '0' is not"},
           {"--shard 2/2", "--shard"},
           {"--careless", "has no synchronisation"},
           {"--statements 10000 --pack 16", "past the limit"},
           {"--statements 10000 --elements 1000000", "past the limit"},
           {"check good.case --outputs short.json", "i32[2] needs 2 values"},
           {"check good.case --outputs other.json", "no such output"},
           {"check good.case --outputs none.json", "names no output"},
           {"check good.case --outputs broken.json", "broken.json:2: is not JSON"}}) {
    SCOPED_TRACE(command);
    expect_refusal(run_gpufuzz(folder, split_command(command)), 2, cause);
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "gpufuzz-out"));
}

TEST(CommandLine, ABrokenEnvironmentGetsOneLineAndStatus3) {
  const Scratch folder;
  const std::string example = "python3 " + shell_quote(source_file("backends/example/worker.py"));
  const auto run = [&](const Names& arguments) {
    return run_gpufuzz(folder, arguments,
                       {{"CUDA_VISIBLE_DEVICES", ""}, {"GPUFUZZ_PYTHON", "no-such-python"}});
  };
  expect_refusal(run({"--backend", "builtin:cuda"}), 3, "builtin:cuda is unavailable");
  expect_refusal(run({"--backend", "torch:cpu"}), 3, "no-such-python");
  expect_refusal(run({"--worker", "sh -c 'echo no licence >&2; exit 11'"}), 3,
                 "died at its start: exit status 11: no licence");
  expect_refusal(run({"--worker", "sh -c 'echo this is no frame >&4; cat <&3'"}), 3,
                 "broke the protocol");
  const std::string loses_its_compiler = altered_example(
      folder, R"("type": "prepared")", R"("type": "unavailable", "message": "no cc")");
  expect_refusal(run({"--worker", loses_its_compiler}), 3, "has stopped working: no cc");
  expect_refusal(run({"--worker", example, "--stress", "stall"}), 3, "lacks the stress mode stall");
  expect_refusal(run({"--worker", example, "--family", "gmm"}), 3,
                 "needs ops that the backend lacks");
  expect_refusal(run({"--out", folder.write("file", "") + "/out"}), 3, "cannot be created");
}

TEST(CommandLine, EachCommandsHelpHasAnExample) {
  const Scratch folder;
  EXPECT_EQ(run_gpufuzz(folder, {"--version"}).out, "gpufuzz " GPUFUZZ_VERSION "\n");
  const std::string help = run_gpufuzz(folder, {"--help"}).out;
  int commands = 0;
  for (const std::string_view line :
       split(std::string_view(help).substr(help.find("Subcommands:")), '\n')) {
    if (line.starts_with("  ") && line[2] != ' ' && !line.starts_with("  gpufuzz")) {
      const std::string command(split(trim(line), ' ')[0]);
      EXPECT_THAT(run_gpufuzz(folder, {command, "--help"}).out, HasSubstr("Examples:\n  gpufuzz "))
          << command;
      ++commands;
    }
  }
  EXPECT_GE(commands, 12);
}

TEST(CommandLine, InputThatDoesNotFitInMemorySaysSo) {
  if (run_command(Scratch(), {"sh", "-c", "ulimit -v 200000; ASAN_OPTIONS= \"$0\" --version",
                              companion_file("gpufuzz")})
          .status != 0) {
    GTEST_SKIP() << "a build with sanitizers cannot start under a limit on its address space";
  }
  const Scratch folder;
  folder.write("big.case", "gpufuzz 1\nx = input f64[16000000] seed=1\ny = neg x\noutput y\n");
  expect_refusal(run_command(folder, {"sh", "-c", "ulimit -v 200000; exec \"$0\" eval big.case",
                                      companion_file("gpufuzz")}),
                 3, "big.case: this machine has too little memory");
}

TEST(CommandLine, HelpPrintsTheManual) {
  const Scratch folder;
  EXPECT_THAT(run_gpufuzz(folder, {"help"}).out, ::testing::ContainsRegex("oracle +The oracle"));
  EXPECT_THAT(run_gpufuzz(folder, {"help", "Oracle.md"}).out,
              ::testing::StartsWith("# The oracle"));
  EXPECT_THAT(run_gpufuzz(folder, {"help", "merge"}).out, HasSubstr("--previous"));
  expect_refusal(run_gpufuzz(folder, {"help", "../README"}), 2, "no page or command");
}

TEST(CommandLine, BashCompletesCommandsFlagsAndTheirValues) {
  const Scratch folder;
  const auto complete = [&](const std::string& line) {
    const std::string script =
        "source <(gpufuzz completion bash); COMP_LINE=$0 COMP_POINT=${#0} COMP_WORDBREAKS=' :'; "
        "_gpufuzz; echo -n ${COMPREPLY[*]}";
    return run_command(folder, {"bash", "-c", script, "gpufuzz " + line},
                       {{"PATH", companion_file(".").string() + ":" + variable_in({}, "PATH")}})
        .out;
  };
  EXPECT_EQ(complete("re"), "reduce replay");
  EXPECT_EQ(complete("se"), "selftest");
  EXPECT_EQ(complete("corpus "), "add list");
  EXPECT_EQ(complete("--max"), "--max-findings");
  EXPECT_EQ(complete("replay a.case --backend jax:"), "cuda cpu");
  EXPECT_EQ(complete("--stress stall,po"), "stall,poison");
  EXPECT_EQ(complete("--out "), "");
  EXPECT_EQ(complete("races -- python3 --c"), "");
}

TEST(CommandLine, EvalAndCheckSpellNonFiniteNumbersAsStrings) {
  const Scratch folder;
  folder.write("t.case",
               "gpufuzz 1\nx = input f32[3] values=[nan,-inf,0.5]\nz = fill f32[] 0\ny = div z "
               "z\noutput x y");
  const Finished eval = run_gpufuzz(folder, {"eval", "t.case", "--json"});
  EXPECT_EQ(nlohmann::json::parse(eval.out), nlohmann::json::parse(R"({
      "x": {"shape": [3], "values": ["nan", "-inf", 0.5], "radii": [0, 0, 0]},
      "y": {"shape": [], "values": [0], "radii": ["inf"]}})"));
  const auto check = [&](const std::string& json) {
    return run_gpufuzz(folder, {"check", "t.case", "--outputs", folder.write("o.json", json)})
        .status;
  };
  EXPECT_EQ(check(eval.out), 0);
  EXPECT_EQ(check(R"({"x": [NaN, -Infinity, 0.5]})"), 0);
  EXPECT_EQ(check(R"({"x": ["NaN", "Infinity", 0.5]})"), 1);
}

}  // namespace
}  // namespace gpufuzz::testing
