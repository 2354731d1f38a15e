#include <csignal>

#include "program/files.h"
#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

class Nightly : public ::testing::Test {
 protected:
  Nightly() {
    folder.write("corpus/race.case",
                 std::string("gpufuzz 1\nbackend builtin:sim\n") + kEarlyRelease);
    set_manifest("race.case,,early-release,mismatch\n");
  }

  void set_manifest(const std::string& rows) const {
    folder.write("corpus/manifest.csv", "case,backend,fault,expect\n" + rows);
  }

  static Names command(const std::string& arguments) {
    return split_command(shell_quote(source_file("ci/nightly")) + " --out n " + arguments);
  }

  Finished nightly(const std::string& arguments) const {
    return run_command(folder, command(arguments), environment);
  }

  std::string report(const std::string& out = "n") const {
    return read_text_file(folder / out + "/report/summary.md");
  }

  Scratch folder;
  Environment environment{{"GPUFUZZ", companion_file("gpufuzz")}, {"CUDA_VISIBLE_DEVICES", ""}};
};

TEST_F(Nightly, IsGreenWithACaughtCanaryAndKnownFindingsAndHasAFreshSeed) {
  const Finished first = nightly("--cases 20 builtin:sim");
  EXPECT_EQ(first.status, 0) << first.out << first.err;
  EXPECT_THAT(report(), ::testing::StartsWith("# gpufuzz: Nothing new"));
  EXPECT_THAT(report(), HasSubstr("caught, as mismatch-"));
  EXPECT_EQ(nightly("--cases 20 builtin:sim").status, 0);
  EXPECT_NE(read_summary(folder / "n/report")["seed"], read_summary(folder / "n-2/report")["seed"]);
}

TEST_F(Nightly, FailsOnANewFindingAndOnARegression) {
  EXPECT_EQ(nightly("--seed 1 --cases 30 builtin:sim -- --fault missing-wait").status, 1);
  EXPECT_THAT(report(), HasSubstr("on builtin:sim with the fault missing-wait"));
  set_manifest("race.case,,early-release,pass\n");
  EXPECT_EQ(nightly("--seed 1 --cases 20 builtin:sim").status, 1);
  EXPECT_THAT(report("n-2"), HasSubstr("Case: corpus/race.case"));
}

TEST_F(Nightly, IsBlindWithAHandfulOfCases) {
  EXPECT_EQ(nightly("--seed 1 --cases 4 builtin:sim").status, 3);
  EXPECT_THAT(report(), HasSubstr("only 4 cases"));
}

TEST_F(Nightly, ComparesWithABaselineAndWithThePreviousNight) {
  const std::string faulty = " builtin:sim -- --fault missing-wait";
  EXPECT_EQ(nightly("--seed 1 --cases 30 --previous none-yet" + faulty).status, 1);
  EXPECT_EQ(nightly("--seed 1 --cases 30 --previous n --baseline BUILD=old" + faulty).status, 0);
  EXPECT_THAT(report("n-2"), ::testing::AllOf(HasSubstr("| still there |"),
                                              HasSubstr("no regression"), HasSubstr("## Time")));
}

TEST_F(Nightly, FailsOnAMissingBackendOrAMissedCanaryAndStillTestsTheRest) {
  EXPECT_EQ(nightly("--seed 1 --cases 20 builtin:cuda builtin:sim").status, 3);
  EXPECT_THAT(report(), HasSubstr("builtin:cuda is unavailable"));
  EXPECT_EQ(read_summary(folder / "n/builtin-sim/campaign")["cases"], 20);
  const std::string harmless = altered_example(folder, R"("name": "example",)",
                                               R"("name": "example", "careless": "resting",)");
  EXPECT_EQ(
      nightly("--seed 1 --cases 20 --canary-time 0.5s --worker " + shell_quote(harmless)).status,
      3);
  EXPECT_THAT(report("n-2"), HasSubstr("the canary was not caught"));
}

TEST_F(Nightly, ABackendWithoutFaultsBorrowsACanaryAndPassesOthersCases) {
  const std::string example = "python3 " + shell_quote(source_file("backends/example/worker.py"));
  const Finished night = nightly("--seed 1 --cases 20 --worker " + shell_quote(example));
  EXPECT_EQ(night.status, 0) << night.out << night.err;
  EXPECT_THAT(night.out, HasSubstr("builtin:sim stands in as its canary"));
  EXPECT_THAT(night.out, HasSubstr("1 case replayed: 0 new failures, 0 passed unexpectedly"));
}

TEST_F(Nightly, ShardsShareAFolderAndAreMergedAfterwards) {
  EXPECT_EQ(nightly("--seed 1 --cases 20 --shard 1/2 builtin:sim").status, 0);
  expect_refusal(nightly("--merge builtin:sim"), 3, "shard 0/2 is missing");
  EXPECT_EQ(nightly("--seed 1 --cases 20 --shard 0/2 builtin:sim").status, 0);
  EXPECT_EQ(nightly("--merge builtin:sim").status, 0);
}

TEST_F(Nightly, HasNoDefaultBackendAndStopsAtBadUsage) {
  expect_refusal(nightly(""), 2, "there is no default");
  expect_refusal(nightly("--shard 0/2 builtin:sim"), 2, "needs the --seed");
  expect_refusal(nightly("builtin:sim mxnet"), 2, "unknown backend 'mxnet'");
  EXPECT_FALSE(std::filesystem::exists(folder / "n/builtin-sim/campaign"));
}

TEST_F(Nightly, ACancelledNightStillHasItsReport) {
  const Running night(folder, command("--seed 1 builtin:sim"), environment);
  ASSERT_TRUE(
      eventually([&] { return exists(folder.path() / "n/builtin-sim/campaign/summary.json"); }));
  night.send(SIGTERM);
  EXPECT_EQ(night.wait(), 3) << night.output();
  EXPECT_THAT(report(), HasSubstr("No verdict"));
  EXPECT_EQ(processes_in(folder), 0);
}

}  // namespace
}  // namespace gpufuzz::testing
