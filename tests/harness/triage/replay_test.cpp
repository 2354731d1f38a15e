#include "harness/triage/replay.h"

#include <cmath>
#include <csignal>

#include "harness/triage/known/manifest.h"
#include "harness/triage/statistics.h"
#include "program/files.h"
#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

constexpr const char* kColumns = "case,backend,fault,expect,link,note\n";

std::string write_race(const Scratch& folder, const std::string& name,
                       const std::string& header = "") {
  return folder.write(
      name, "gpufuzz 1\nbackend builtin:sim\nfault early-release\n" + header + kEarlyRelease);
}

Finished replay_manifest(const Scratch& folder, const std::string& rows, Names flags = {}) {
  write_race(folder, "c/race.case");
  folder.write("c/manifest.csv", kColumns + rows);
  flags.insert(flags.begin(), {"replay", "c"});
  return run_gpufuzz(folder, flags, {{"CUDA_VISIBLE_DEVICES", ""}});
}

TEST(Replay, TheCorpusDoesWhatItsManifestSays) {
  // The rows of torch.compile take minutes, so ci/checks/campaigns replays those.
  const Scratch folder;
  std::filesystem::copy(source_file("corpus"), folder / "corpus",
                        std::filesystem::copy_options::recursive);
  ASSERT_EQ(
      run_command(folder, {"sed", "-i", "/,torch-compile[,:]/d", "corpus/manifest.csv"}).status, 0);
  const Finished replay = run_gpufuzz(folder, {"replay", "corpus"});
  EXPECT_EQ(replay.status, 0) << replay.out << replay.err;
  EXPECT_THAT(replay.out, HasSubstr(" 0 new failures"));
  // Whether a real bug shows depends on the runtime's version and on the processor.
  EXPECT_THAT(replay.out, Not(::testing::ContainsRegex("UNEXPECTED PASS [^\n]* on builtin")));
  const Target sim({"builtin:sim"});
  const std::vector<ManifestRow> rows = read_manifest(source_file("corpus"));
  for (const std::string& fault : sim.capabilities().faults) {
    EXPECT_TRUE(std::ranges::any_of(rows, [&](const ManifestRow& row) {
      return row.choice.faults == Names{fault};
    })) << fault;
  }
}

TEST(Replay, AFolderFollowsItsManifest) {
  const Scratch folder;
  EXPECT_EQ(replay_manifest(folder, "race.case,,,mismatch,,\nrace.case,,none,pass,,\n").status, 0);
  EXPECT_EQ(replay_manifest(folder, "race.case,,,pass,,\n").status, 1);
  EXPECT_EQ(replay_manifest(folder, "race.case,,,crash,,\n").status, 1);
  EXPECT_EQ(
      replay_manifest(folder, "race.case,,early-release,pass,,\n", {"--fault", "none"}).status, 0);
  const Finished surprise = replay_manifest(
      folder, "race.case,,none,mismatch,,\nrace.case,builtin:cuda,,pass,,\n", {"--out", "o"});
  EXPECT_EQ(surprise.status, 0);
  EXPECT_THAT(surprise.out, HasSubstr("1 passed unexpectedly, 1 skipped"));
  EXPECT_EQ(read_summary(folder / "o")["skipped"], 1);
  expect_refusal(replay_manifest(folder, "race.case,builtin:cuda,,pass,,\n"), 3, "no case ran");
  expect_refusal(replay_manifest(folder, "\nrace.case,,,fails,,\n"), 2,
                 "manifest.csv:3: expect is 'fails'");
  expect_refusal(replay_manifest(folder, "lost.case,,,pass,,\n"), 2,
                 "manifest.csv:2: there is no case");
  expect_refusal(replay_manifest(folder, "race.case,,,pass,,a,b\n"), 2,
                 "manifest.csv:2: the row has more cells");
  expect_refusal(replay_manifest(folder, "race.case,,,pass,,\"a\n"), 2,
                 "manifest.csv:2: a quote is never closed");
}

TEST(Replay, AStrictOneSkipsAnotherBackendsRowForAFailureThatIsKnownHereToo) {
  const Scratch folder;
  const std::string worker = altered_example(folder, "operator.sub", "operator.add");
  for (const char* name : {"c/own.case", "c/other.case"}) {
    folder.write(name, "gpufuzz 1\nx = input i32[4] seed=1\ny = sub x x\noutput y");
  }
  const std::string other = "other.case,cupy,,crash,,\n";
  const Names flags{"--strict", "--worker", worker};
  EXPECT_EQ(replay_manifest(folder, other, flags).status, 1);
  const Finished both = replay_manifest(folder, other + "own.case,worker,,mismatch,,\n", flags);
  EXPECT_EQ(both.status, 0) << both.out << both.err;
  EXPECT_THAT(both.out, HasSubstr("skipped c/other.case"));
}

TEST(Replay, ARowThatNeedsTheRaceCheckerIsSkippedOnACpu) {
  const Scratch folder;
  const std::string lines = "x = input i32[4] seed=1\noutput x";
  folder.write("c/checked.case", "gpufuzz 1\nraces\n" + lines);
  folder.write("c/plain.case", "gpufuzz 1\n" + lines);
  const std::string worker = "python3 " + shell_quote(source_file("backends/example/worker.py"));
  const std::string rows = "checked.case,cupy,,race,,\nplain.case,,,pass,,\n";
  const Finished replay = replay_manifest(folder, rows, {"--worker", worker});
  EXPECT_EQ(replay.status, 0) << replay.out << replay.err;
  EXPECT_THAT(replay.out, HasSubstr("skipped c/checked.case: it needs the race checker"));
  EXPECT_EQ(replay_manifest(folder, rows, {"--worker", worker, "--races"}).status, 2);
  const Finished without_checker =
      run_gpufuzz(folder, {"replay", "c", "--worker", worker}, {{"GPUFUZZ_SANITIZER", "none.so"}});
  EXPECT_EQ(without_checker.status, 0) << without_checker.err;
  EXPECT_THAT(without_checker.out, HasSubstr("skipped c/checked.case: it needs the race checker"));
}

TEST(Replay, ItSaysWhenRunsEndInAnAllowedLackOfMemory) {
  const Scratch folder;
  folder.write("t.case", "gpufuzz 1\ncap 1KiB\nx = input i32[4000] seed=1\noutput x");
  const Finished replay = run_gpufuzz(
      folder, {"replay", "t.case", "--backend", "builtin:sim", "--runs", "3", "--out", "o"});
  EXPECT_EQ(replay.status, 0);
  EXPECT_THAT(replay.out, HasSubstr("3 of them ran out of memory cleanly"));
  EXPECT_EQ(read_summary(folder / "o")["out_of_memory"], 1);
}

TEST(Replay, AnInterruptedOneIsNoPass) {
  const Scratch folder;
  write_race(folder, "t.case");
  const Running replay(folder,
                       gpufuzz_command("replay t.case --fault none --runs 1000000000 --bisect"));
  ASSERT_TRUE(eventually([&] { return processes_in(folder) > 1; }));
  replay.send(SIGINT);
  EXPECT_EQ(replay.wait(), 125) << replay.output();
}

TEST(CorpusAdd, KeepsTheFlagsThatTheManifestHasNoColumnFor) {
  const Scratch folder;
  const std::string race = write_race(folder, "race.case");
  EXPECT_EQ(run_gpufuzz(folder, {"corpus", "add", race, "--require-eviction"}).status, 0);
  EXPECT_THAT(read_text_file(folder / "corpus/race.case"), HasSubstr("\nrequire-eviction\n"));
}

TEST(Manifest, ReadsAsSpreadsheetsSaveIt) {
  const Scratch folder;
  write_race(folder, "a b.case");
  folder.write("manifest.csv",
               "\xef\xbb\xbfOur corpus;;;\r\n\r\nNote;Expect;CASE;Owner;fault\r\n"
               "\"two\r\n\"\"lines\"\"; here\"; Mismatch ;a b.case;x;hang,crash;;\r\n;;;\r\n5\" "
               "card;pass;a b.case\r\n");
  const std::vector<ManifestRow> rows = read_manifest(folder.path());
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].note, "two\n\"lines\"; here");
  EXPECT_EQ(rows[0].expect, Kind::Mismatch);
  EXPECT_EQ(rows[0].choice.faults, (Names{"crash", "hang"}));
  EXPECT_EQ(rows[1].note, "5\" card");
}

TEST(Manifest, TakesAWindowsPath) {
  const Scratch folder;
  const std::string race = write_race(folder, "torch/race.case");
  folder.write("manifest.csv", "case,expect\ntorch\\race.case,pass\n");
  EXPECT_EQ(read_manifest(folder.path())[0].path, race);
}

TEST(CorpusAdd, KeepsOtherCasesAndKeepsANoteAsText) {
  const Scratch folder;
  const std::string note = "=1+1, \"$(x)\"\n<script>";
  const std::string first = write_race(folder, "one/race.case");
  const std::string second = write_race(folder, "two/race.case", "poison\n");
  EXPECT_EQ(run_gpufuzz(folder, {"corpus", "add", first, second, "--note", note}).status, 0);
  EXPECT_THAT(run_gpufuzz(folder, {"corpus", "add", first}).out, HasSubstr("listed already"));
  const std::vector<ManifestRow> rows = read_manifest(folder / "corpus");
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1].path.filename(), "race-2.case");
  EXPECT_EQ(rows[1].note, note);
  EXPECT_THAT(read_text_file(folder / "corpus/manifest.csv"), HasSubstr("\"'=1+1"));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "corpus"}).status, 0);
}

TEST(Replay, ItRunsAFlakyCaseOftenEnoughAndGivesABound) {
  for (const int fails : {1, 5, 20}) {
    EXPECT_LT(std::pow(1 - fails / 100.0, runs_to_see({Kind::Mismatch, fails, 100})), 0.01);
  }
  const Scratch folder;
  const Finished replay = run_gpufuzz(
      folder,
      {"replay", write_race(folder, "t.case", "fails 4/100 mismatch\n"), "--fault", "none"});
  EXPECT_THAT(replay.out, HasSubstr("0 of 228 runs, so its rate is below 2%"));
}

TEST(Replay, GitBisectFindsTheCommitThatBrokeAWorker) {
  const Scratch folder;
  const std::string source = read_text_file(source_file("backends/example/worker.py"));
  folder.write("t.case", "gpufuzz 1\nx = input i32[4] seed=1\ny = sub x x\noutput y");
  const auto git = [&](const std::string& words) {
    return run_command(folder, split_command("git -c user.name=test -c user.email= " + words));
  };
  git("init --quiet");
  for (int commit = 0; commit < 9; ++commit) {
    std::string text = source + "# " + std::to_string(commit) + (commit == 4 ? "\n(" : "\n");
    folder.write("worker.py",
                 commit >= 6 ? text.replace(text.find("operator.sub"), 12, "operator.add") : text);
    git("add worker.py");
    git("commit --quiet -m commit-" + std::to_string(commit));
  }
  git("bisect start HEAD HEAD~8");
  const Finished bisect = git("bisect run " + shell_quote(companion_file("gpufuzz").string()) +
                              " replay t.case --bisect --worker 'python3 worker.py'");
  EXPECT_THAT(bisect.out, ::testing::ContainsRegex("is the first bad commit.*commit-6"))
      << bisect.err;
  EXPECT_THAT(git("bisect log").out, ::testing::ContainsRegex("skip: [^\n]*commit-4"));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "lost.case", "--bisect"}).status, 128);
}

TEST(Replay, BisectingSkipsACommitThatFailsInAnotherWay) {
  const Scratch folder;
  const std::string lines = "x = input i32[0] seed=1\ny = add x x\noutput y";
  const auto bisect = [&](const std::string& kind) {
    const std::string file =
        folder.write("t.case", "gpufuzz 1\nfails 20/20 " + kind + "\n" + lines);
    return run_gpufuzz(
        folder, {"replay", "--bisect", file, "--backend", "builtin:sim", "--fault", "crash"});
  };
  EXPECT_EQ(bisect("crash").status, 1);
  expect_refusal(bisect("mismatch"), 125, "fails with crash and not with mismatch");
}

TEST(Replay, ACaseNeverRunsACommand) {
  const Scratch folder;
  const std::string schedule = "gpufuzz-schedule 1\ncommand touch mark\nstall 50ms\n";
  for (const char* name : {"found.case", "FOUND.CASE", "plain/a.case", "listed/a.txt"}) {
    folder.write(name, schedule);
  }
  folder.write("listed/manifest.csv", "case,expect\na.txt,error\n");
  for (const char* words :
       {"replay found.case", "replay FOUND.CASE", "replay plain", "replay listed",
        "corpus add found.case", "--corpus listed --cases 1 --backend builtin:sim"}) {
    expect_refusal(run_gpufuzz(folder, split_command(words)), 2, "this is a schedule");
  }
  EXPECT_FALSE(exists(folder.path() / "mark"));
}

TEST(Replay, CviseShrinksACaseThroughIt) {
  const Scratch folder;
  if (run_command(folder, {"sh", "-c", "command -v cvise"}).status != 0) {
    GTEST_SKIP() << "cvise is not installed";
  }
  std::string padding;
  for (int i = 0; i < 20; ++i) {
    padding += "pad" + std::to_string(i) + " = iota f32[7]\n";
  }
  write_race(folder, "t.case", "fails 20/20 mismatch\n" + padding);
  folder.write("lines.json",
               R"({"first": [], "main": [{"pass": "lines", "arg": "None"}], "last": []})");
  const Finished cvise = run_command(
      folder,
      {"cvise", "--skip-key-off", "--pass-group-file", "lines.json", "--commands",
       shell_quote(companion_file("gpufuzz").string()) + " replay --interesting t.case", "t.case"});
  EXPECT_EQ(cvise.status, 0) << cvise.out << cvise.err;
  EXPECT_THAT(read_text_file(folder / "t.case"), Not(HasSubstr("pad")));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.case"}).status, 1);
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "t.case", "--interesting", "--fault", "none"}).status,
            1);
}

}  // namespace
}  // namespace gpufuzz::testing
