#include "harness/triage/explain_case.h"
#include "program/files.h"
#include "program/parse.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

std::string write_faulty(const Scratch& folder, const std::string& fault,
                         const std::string& lines) {
  return folder.write("t.case", "gpufuzz 1\nbackend builtin:sim\nfault " + fault + "\n" + lines);
}

TEST(ReduceCommand, NeedsNoFlagsAndExplainsWhatItWrites) {
  const Scratch folder;
  const std::string original = read_text_file(write_faulty(folder, "early-release", kEarlyRelease));
  EXPECT_EQ(run_gpufuzz(folder, {"--reduce", "t.case"}).status, 0);
  EXPECT_EQ(read_text_file(folder / "t.case"), original);
  const Case reduced = read_case(folder / "t.reduced.case");
  EXPECT_EQ(reduced.header.rate, (Rate{Kind::Mismatch, 20, 20}));
  const std::string notes = join(reduced.header.notes, "\n");
  EXPECT_THAT(notes, HasSubstr("First wrong value: "));
  EXPECT_THAT(notes, HasSubstr("the contents of "));
  EXPECT_THAT(notes, ::testing::ContainsRegex("It needs: stall 100ms; drop .*; collect; streams"));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.reduced.case"}).status, 1);
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.reduced.case", "--fault", "none"}).status, 0);
}

TEST(ReduceCommand, RecognisesPoisonAndZeros) {
  const Scratch folder;
  write_faulty(folder, "uninitialised", "x = input i32[0,4] seed=1\ny = fold x\npoison\noutput y");
  run_gpufuzz(folder, {"reduce", "t.case", "-o", "poison.case"});
  EXPECT_THAT(read_text_file(folder / "poison.case"), HasSubstr("look like poison."));
  write_faulty(folder, "stale-eviction", "x = fill i32[4] 5\nevict x\noutput x");
  run_gpufuzz(folder, {"reduce", "t.case", "-o", "zeros.case"});
  EXPECT_THAT(read_text_file(folder / "zeros.case"), HasSubstr("look like zeros."));
}

TEST(ReduceCommand, AFailureThatSparesAFreshWorkersFirstRunGetsAWarmUp) {
  const Scratch folder;
  const std::string worker =
      altered_example(folder, "                outputs, stress = run(statements, inputs)\n",
                      "                outputs, stress = run(statements, inputs)\n                "
                      "ELEMENTWISE['neg'] = abs\n");
  folder.write("t.case", "gpufuzz 1\nx = input i32[4] seed=1\ny = neg x\noutput y");
  ASSERT_EQ(run_gpufuzz(folder, {"--reduce", "t.case", "--worker", worker, "--jobs", "1"}).status,
            0);
  const Header header = read_case(folder / "t.reduced.case").header;
  EXPECT_EQ(header.warm_runs, 1);
  EXPECT_EQ(header.rate, (Rate{Kind::Mismatch, 20, 20}));
  EXPECT_THAT(run_gpufuzz(folder, {"replay", "t.reduced.case", "--worker", worker}).out,
              HasSubstr("fails 20/20"));
}

TEST(Explain, RecognisesThePreviousRunsData) {
  const Case stale = case_of("x = input u8[2] values=[1,2] | values=[3,4]\ny = add x x\noutput y");
  const Verdict second{.mismatch = compare_outputs(evaluate(stale.program, {}, 1), Bytes{2, 4}),
                       .run = 1};
  EXPECT_EQ(describe_wrong_data(stale, second, {}), "the previous run's y");
}

TEST(ReduceCommand, ACaseThatPassesIsLeftAlone) {
  const Scratch folder;
  const std::string original = read_text_file(write_faulty(folder, "none", kEarlyRelease));
  expect_refusal(run_gpufuzz(folder, {"--reduce", "t.case", "-o", "t.case"}), 2,
                 "0 of 300 runs, so its rate is below 1%");
  EXPECT_EQ(read_text_file(folder / "t.case"), original);
}

TEST(ReduceCommand, WritingOverTheInputKeepsTheOriginal) {
  const Scratch folder;
  const std::string original = read_text_file(write_faulty(folder, "early-release", kEarlyRelease));
  EXPECT_EQ(run_gpufuzz(folder, {"--reduce", "t.case", "-o", "./t.case"}).status, 0);
  EXPECT_EQ(read_text_file(folder / "t.original.case"), original);
}

TEST(ReduceCommand, CtrlCLeavesTheBestCaseSoFar) {
  const Scratch folder;
  write_faulty(folder, "hang",
               "x = input i32[9] seed=1\ny = neg x\nz = neg y\nevict z\nw = neg z\noutput w");
  const Finished stopped =
      run_command(folder, {"sh", "-c",
                           "\"$0\" --reduce t.case & while [ ! -e t.reduced.case ]; do sleep 0.02; "
                           "done; kill -INT $!; wait $!",
                           companion_file("gpufuzz")});
  EXPECT_EQ(stopped.status, 0);
  EXPECT_THAT(stopped.out, HasSubstr("stopped early"));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.reduced.case", "--runs", "1"}).status, 1);
}

TEST(ReduceCommand, TwoThousandStatementsComeDownToAFew) {
  const Scratch folder;
  folder.write(
      "big.case",
      run_gpufuzz(folder, {"gen", "--backend", "builtin:sim", "--seed", "1", "--family", "lifetime",
                           "--statements", "2000", "--elements", "64", "--stress",
                           "early-release,stall", "--index", "2", "--fault", "early-release"})
          .out);
  EXPECT_GE(statement_count(read_case(folder / "big.case")), 2000);
  ASSERT_EQ(run_gpufuzz(folder, {"--reduce", "big.case"}).status, 0);
  EXPECT_LE(statement_count(read_case(folder / "big.reduced.case")), 10);
}

}  // namespace
}  // namespace gpufuzz::testing
