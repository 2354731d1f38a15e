#include "program/files.h"
#include "program/parse.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

struct Campaigned {
  Finished finished;
  nlohmann::json summary;
  std::string out;
};

Campaigned campaign(const Scratch& folder, const std::string& flags) {
  static int count = 0;
  const std::string out = folder / ("out" + std::to_string(++count));
  const bool own = flags.find("--worker") != std::string::npos;
  Finished finished = run_gpufuzz(
      folder, split_command(flags + (own ? "" : " --backend builtin:sim") + " --out " + out));
  return {std::move(finished), read_summary(out), out};
}

TEST(Campaign, EachOfTenSeedsFindsAndReducesAnEarlyRelease) {
  const Scratch folder;
  for (int seed = 1; seed <= 10; ++seed) {
    const auto [finished, summary, out] =
        campaign(folder, "--fault early-release --cases 500 --max-findings 1 --seed " +
                             std::to_string(seed));
    ASSERT_EQ(finished.status, 1) << finished.out;
    EXPECT_THAT(finished.out,
                ::testing::StartsWith("gpufuzz: builtin:sim with the fault early-release, seed " +
                                      std::to_string(seed)));
    const auto& finding = summary["findings"][0];
    const std::string file = out + "/" + finding["case"].get<std::string>();
    EXPECT_EQ(finding["kind"], "mismatch");
    EXPECT_LE(finding["statements"], 10);
    EXPECT_EQ(finding["statements"], statement_count(read_case(file)));
    EXPECT_EQ(finding["fails"], 20);
    EXPECT_EQ(finding["runs"], 20);
    EXPECT_THAT(finished.out, HasSubstr(finding["replay"].get<std::string>()));
    EXPECT_EQ(run_command(folder, {"sh", "-c", finding["replay"]}).status, 1);
    EXPECT_EQ(run_gpufuzz(folder, {"replay", file, "--fault", "none"}).status, 0);
  }
}

TEST(Campaign, GenPrintsTheCaseThatItRan) {
  const Scratch folder;
  const auto [finished, summary, out] =
      campaign(folder, "--fault scan-boundary --seed 3 --max-findings 1");
  const auto& finding = summary["findings"][0];
  const Finished gen = run_gpufuzz(folder, {"gen", "--backend", "builtin:sim", "--seed", "3",
                                            "--index", finding["index"].dump()});
  EXPECT_EQ(parse_case(gen.out, "gen").program,
            read_case(out + "/" + finding["original"].get<std::string>()).program);
}

TEST(Campaign, ShardsAddUpToTheWhole) {
  const Scratch folder;
  const auto stalls = [&](const std::string& flags) {
    return campaign(folder, "--seed 1 --cases 301 " + flags).summary["stress"]["stall"].get<int>();
  };
  EXPECT_EQ(stalls("--shard 0/2 --jobs 3") + stalls("--shard 1/2"), stalls("--jobs 1"));
}

TEST(Campaign, OneFaultIsOneFindingHoweverOftenItShows) {
  const Scratch folder;
  const auto findings =
      campaign(folder, "--fault early-release --seed 1 --cases 1000").summary["findings"];
  EXPECT_LE(findings.size(), 3);
  EXPECT_GT(findings[0]["sightings"], 50);
}

TEST(Campaign, AKnownFindingKeepsItGreenAndDoesNotHideAnother) {
  for (const auto& [known, other] :
       {std::pair{"early-release", "missing-wait"}, std::pair{"missing-wait", "early-release"},
        std::pair{"early-release", "scan-boundary"},
        std::pair{"early-release", "evict-in-flight"}}) {
    SCOPED_TRACE(std::string(known) + " and " + other);
    const Scratch folder;
    const auto first = campaign(folder, std::string("--seed 1 --max-findings 1 --fault ") + known);
    const std::string repro =
        first.out + "/" + first.summary["findings"][0]["case"].get<std::string>();
    ASSERT_EQ(run_gpufuzz(folder, {"corpus", "add", repro}).status, 0);

    const auto green =
        campaign(folder, std::string("--seed 2 --cases 300 --corpus corpus --fault ") + known);
    EXPECT_EQ(green.finished.status, 0) << green.finished.out;
    EXPECT_EQ(green.summary["findings"][0]["known"], true);
    EXPECT_EQ(green.summary["findings"][0]["id"], first.summary["findings"][0]["id"]);

    const auto red = campaign(
        folder, std::string("--seed 2 --cases 5000 --max-findings 1 --corpus corpus --fault ") +
                    known + "," + other);
    ASSERT_EQ(red.finished.status, 1) << red.finished.out;
    // Two workers sort failures side by side, so the known one may come first or last.
    const auto& findings = red.summary["findings"];
    const auto& found = findings[0]["known"] == true ? findings.back() : findings[0];
    ASSERT_EQ(found["known"], false);
    const std::string fresh = red.out + "/" + found["case"].get<std::string>();
    EXPECT_EQ(run_gpufuzz(folder, {"replay", fresh, "--fault", other}).status, 1)
        << read_text_file(fresh);
  }
}

TEST(Campaign, AKilledWorkerCostsOneCase) {
  const Scratch folder;
  const std::string once =
      altered_example(folder, "            try:\n",
                      "            if request['id'] > 40 and not os.path.exists('killed'):\n"
                      "                os.mkdir('killed')\n                os.kill(os.getpid(), "
                      "9)\n            try:\n");
  const auto [finished, summary, out] =
      campaign(folder, "--seed 1 --cases 100 --jobs 1 --worker " + shell_quote(once));
  EXPECT_EQ(finished.status, 0) << finished.out;
  EXPECT_EQ(summary["cases"], 100);
  EXPECT_EQ(summary["lost_cases"], 1);
}

TEST(Campaign, AWrongValueThatNeverRecursIsStillReported) {
  const Scratch folder;
  const std::string once = altered_example(
      folder, "            else:\n                send(",
      "            else:\n                if any(outputs) and not os.path.exists('seen'):\n"
      "                    os.mkdir('seen')\n                    outputs = bytes(len(outputs))\n   "
      "             send(");
  const auto [finished, summary, out] =
      campaign(folder, "--seed 1 --cases 5 --elements 8 --jobs 1 --worker " + shell_quote(once));
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(summary["findings"][0]["id"], "mismatch-unrepeated");
  EXPECT_THAT(finished.out, HasSubstr("fails 0 of 300 runs, so its rate is below 1%"));
}

TEST(Campaign, AFailureThatNeedsAnEarlierCaseGetsItAsAWarmUp) {
  const Scratch folder;
  // Once this worker has run a fold, the next program that it is sent negates wrongly.
  const std::string worker = altered_example(
      folder, "            statements = request[",
      "            if any(s['op'] == 'fold' for s in statements):\n"
      "                ELEMENTWISE['neg'] = abs\n            statements = request[");
  const auto [finished, summary, out] = campaign(
      folder,
      "--seed 1 --jobs 1 --max-findings 1 --family dag --elements 8 --statements 8 --worker " +
          shell_quote(worker));
  ASSERT_EQ(finished.status, 1) << finished.out << finished.err;
  const auto& finding = summary["findings"][0];
  const Case reduced = read_case(out + "/" + finding["case"].get<std::string>());
  EXPECT_EQ(reduced.warmups.size(), 1) << finished.out;
  EXPECT_LE(finding["statements"], 8);
  EXPECT_EQ(finding["fails"], 20);
  EXPECT_EQ(run_command(folder, {"sh", "-c", finding["replay"]}).status, 1);
}

TEST(Campaign, FromACaseItSaysWhetherAFixIsComplete) {
  const Scratch folder;
  const std::string from =
      "--seed 1 --cases 3000 --max-findings 1 --from " +
      folder.write("t.case", std::string("gpufuzz 1\nfault early-release\n") + kEarlyRelease);
  EXPECT_EQ(campaign(folder, from).finished.status, 1);
  EXPECT_EQ(campaign(folder, from + " --fault none").finished.status, 0);
  // The case itself passes with this fault, but one of its neighbours does not.
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.case", "--fault", "evict-in-flight"}).status, 0);
  EXPECT_EQ(campaign(folder, from + " --fault evict-in-flight").finished.status, 1);
}

TEST(Campaign, ABlindRunIsAnError) {
  const Scratch folder;
  expect_refusal(campaign(folder, "--cases 0").finished, 3, "no case ran");
  expect_refusal(campaign(folder, "--seed 1 --cases 20 --elements 1 --stress lazy-gc").finished, 3,
                 "lazy-gc never took effect");
}

TEST(Campaign, ItRedrawsItsProgressOnATerminalOnly) {
  const Scratch folder;
  const std::string command =
      shell_quote(companion_file("gpufuzz").string()) + " --backend builtin:sim --cases 1500";
  const std::string on_terminal = "import pty, sys; pty.spawn(['sh', '-c', sys.argv[1]])";
  EXPECT_THAT(
      run_command(folder, {"sh", "-c", "python3 -c \"$0\" \"$1\" </dev/null", on_terminal, command})
          .out,
      ::testing::ContainsRegex("\r.\\[K[0-9]+s  [0-9]+ cases?  "));

  // A log gets one plain line for each 30 s, and so none unless the build or the machine is slow.
  const auto start = std::chrono::steady_clock::now();
  const std::string log = run_command(folder, {"sh", "-c", command}).err;
  EXPECT_LE(std::ranges::count(log, '\n'),
            (std::chrono::steady_clock::now() - start) / std::chrono::seconds(30));
  EXPECT_THAT(log, ::testing::MatchesRegex("([0-9]+s  [0-9]+ cases?  [[:print:]]*\n)*"));
}

TEST(Selftest, FindsAFaultAndFailsIfItCannot) {
  const Scratch folder;
  const Finished found = run_gpufuzz(
      folder, split_command(
                  "selftest --backend builtin:sim --seed 1 --fault late-collect,device-heap-leak"));
  EXPECT_EQ(found.status, 0) << found.out << found.err;
  EXPECT_THAT(found.out, ::testing::ContainsRegex("device-heap-leak +leak .* fails 20/20"));
  expect_refusal(
      run_gpufuzz(folder,
                  split_command("selftest --backend builtin:sim --time 0s --fault uninitialised")),
      3, "blind");
}

TEST(Selftest, SaysWhyAFailureDoesNotCount) {
  const Scratch folder;
  const auto selftest_with = [&](const std::string& subtraction) {
    const std::string worker = altered_example(
        folder, "def main() -> None:\n",
        "def main() -> None:\n    HELLO['faults'] = ['planted']\n    ELEMENTWISE['sub'] = " +
            subtraction + "\n");
    const Finished selftest = run_gpufuzz(
        folder, {"selftest", "--seed", "1", "--jobs", "1", "--time", "8s", "--worker", worker});
    EXPECT_EQ(selftest.status, 3) << selftest.out << selftest.err;
    return selftest.out;
  };
  EXPECT_THAT(selftest_with("operator.add"), HasSubstr("fails without the fault too"));
  // Only the first process that subtracts is wrong.
  EXPECT_THAT(selftest_with("lambda a, b: os.makedirs(f'seen/{os.getpid()}', exist_ok=True) or "
                            "a - b + (len(os.listdir('seen')) == 1)"),
              HasSubstr("did not fail again"));
}

}  // namespace
}  // namespace gpufuzz::testing
