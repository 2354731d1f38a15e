#include "program/files.h"
#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

class Merge : public ::testing::Test {
 protected:
  Finished gpufuzz(const std::string& arguments) const {
    return run_command(folder, gpufuzz_command(arguments));
  }

  void run_shard(int shard, const std::string& flags) const {
    const std::string number = std::to_string(shard);
    ASSERT_LE(gpufuzz("--backend builtin:sim --seed 5 --shard " + number + "/3 --out night/" +
                      number + " " + flags)
                  .status,
              1);
  }

  nlohmann::json summary(const std::string& out) const { return read_summary(folder / out); }

  Scratch folder;
};

TEST_F(Merge, ShardsCoverExactlyTheCasesOfOneRun) {
  for (const int shard : {0, 1, 2}) {
    run_shard(shard, "--cases 200");
  }
  gpufuzz("--backend builtin:sim --seed 5 --cases 200 --out whole");
  gpufuzz("--backend builtin:sim --seed 6 --cases 200 --out other");
  EXPECT_EQ(gpufuzz("merge night --out m").status, 0);
  for (const char* key : {"backend", "seed", "cases", "coverage", "stress", "stressed_cases"}) {
    EXPECT_EQ(summary("m")[key], summary("whole")[key]) << key;
  }
  EXPECT_EQ(summary("m")["coverage"]["indices"].dump(), R"([{"first":0,"last":199,"step":1}])");
  EXPECT_NE(summary("m")["coverage"]["digest"], summary("other")["coverage"]["digest"]);
}

TEST_F(Merge, OneBugInEveryShardIsOneFindingThatOutlivesTheShards) {
  std::map<std::string, int> sightings;
  for (const int shard : {0, 1, 2}) {
    run_shard(shard, "--cases 90 --fault missing-wait --jobs 1");
    const auto found = summary("night/" + std::to_string(shard))["findings"];
    ASSERT_FALSE(found.empty());
    for (const auto& finding : found) {
      sightings[finding["id"]] += finding["sightings"].get<int>();
    }
  }
  ASSERT_LT(sightings.size(), 3);
  EXPECT_EQ(gpufuzz("merge night/0 night/1/ night/2/summary.json night/1 --out m").status, 1);
  std::filesystem::remove_all(folder / "night");
  const auto findings = summary("m")["findings"];
  ASSERT_EQ(findings.size(), sightings.size());
  for (const auto& finding : findings) {
    EXPECT_EQ(finding["sightings"], sightings[finding["id"]]);
  }
  EXPECT_EQ(summary("m")["cases"], 90);
  EXPECT_EQ(run_command(folder, {"sh", "-c", findings[0]["replay"]}).status, 1);
}

TEST_F(Merge, NamesWhatIsMissingAndTakesItLater) {
  run_shard(1, "--cases 30");
  expect_refusal(gpufuzz("merge night --out m"), 3, "shard 0/3, shard 2/3 are missing");
  EXPECT_THAT(read_text_file(folder / "m/junit.xml"), HasSubstr("<error message=\"shard 0/3"));
  expect_refusal(gpufuzz("merge night lost --out m"), 3, "lost: it is missing");
  run_shard(0, "--cases 30");
  run_shard(2, "--cases 30 --family dag");
  expect_refusal(gpufuzz("merge night --out other-flags"), 3, "shard 2/3 is missing");
  run_shard(2, "--cases 30");
  EXPECT_EQ(gpufuzz("merge m night/0 night/2-2 --out whole").status, 0);
  EXPECT_EQ(summary("whole")["cases"], 30);
}

TEST_F(Merge, AShardThatCouldNotStartSaysWhyUntilARetryTakesItsPlace) {
  run_shard(0, "--cases 30");
  run_shard(1, "--cases 30");
  const std::string lonely = folder / "alone/gpufuzz";
  std::filesystem::create_directory(folder / "alone");
  std::filesystem::copy_file(companion_file("gpufuzz"), lonely);
  run_command(folder,
              split_command(
                  lonely + " --backend builtin:sim --seed 5 --cases 30 --shard 2/3 --out night/2"));
  expect_refusal(gpufuzz("merge night"), 3, "shard 2/3): gpufuzz-builtin is missing");
  run_shard(2, "--cases 30");
  EXPECT_EQ(gpufuzz("merge night").status, 0);
}

TEST_F(Merge, ADamagedSummaryIsRefusedBeforeAnythingIsWritten) {
  const std::string start = R"({"format": 1, "backend": "b", "findings": [)";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {start + "\n\n", "summary.json:3: is not JSON"},
           {R"({"format": 2, "backend": "b", "findings": []})", "use a newer gpufuzz"},
           {start + R"(], "seed": -1})", "seed: '-1' is not a whole number"},
           {start + R"({"id": "i", "kind": "crash"}]})", "the field 'case' is missing"},
           {start + R"({"id": "i", "kind": "crash", "case": "a", "fails": "x"}]})",
            "/findings/0/fails"},
           {start + R"({"id": "i", "kind": "crash", "case": "a/../../x"}]})", "lies outside"}}) {
    folder.write("bad/summary.json", text);
    expect_refusal(gpufuzz("merge bad --out m"), 2, cause);
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "m"));
}

// The folders in format-1 are as gpufuzz 0.1.0 wrote them before it had reports.
TEST_F(Merge, OpensTheFoldersOfTheFirstRelease) {
  const std::string old = source_file("tests/harness/merge/format-1");
  EXPECT_EQ(gpufuzz("merge " + shell_quote(old + "/search") + " --out one").status, 1);
  const auto before = read_summary(old + "/search");
  for (const char* key :
       {"backend", "faults", "seed", "cases", "executions", "families", "stress"}) {
    EXPECT_EQ(summary("one")[key], before[key]) << key;
  }
  EXPECT_EQ(run_command(folder, {"sh", "-c", summary("one")["findings"][0]["replay"]}).status, 1);
  EXPECT_EQ(gpufuzz("replay " + shell_quote(old + "/replay")).status, 1);

  expect_refusal(gpufuzz("merge " + shell_quote(old) + " --out all"), 3,
                 "killed (search of example, seed 1): it is unfinished");
  const auto all = summary("all");
  EXPECT_EQ(all["problems"].size(), 1);
  EXPECT_EQ(all["findings"].size(), 3);
  EXPECT_EQ(all["unsorted"], Names{"runs/killed/pending.case"});
  EXPECT_THAT(all["findings"][0]["replay"].get<std::string>(),
              HasSubstr("--worker 'python3 worker.py'"));
  EXPECT_THAT(read_text_file(folder / "all/report.html"), HasSubstr("no kernel for neg"));
}

}  // namespace
}  // namespace gpufuzz::testing
