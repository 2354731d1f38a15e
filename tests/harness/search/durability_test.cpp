#include <csignal>
#include <thread>

#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"
#include "program/random.h"
#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

using ::testing::EndsWith;

/// A draft's name ends in that of its file and ".part". Returns how many files there are.
size_t expect_whole_files(const std::filesystem::path& out) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(out)) {
    const std::filesystem::path& path = entry.path();
    const std::string extension = (path.extension() == ".part" ? path.stem() : path).extension();
    const std::string text = read_text_file(path);
    SCOPED_TRACE(path);
    EXPECT_THAT(text, EndsWith(extension == ".html"  ? "</html>\n"
                               : extension == ".xml" ? "</testsuites>\n"
                                                     : "\n"));
    EXPECT_TRUE(extension != ".json" || nlohmann::json::accept(text));
    EXPECT_TRUE(extension != ".case" || print_case(read_case(path)) == text);
    ++count;
  }
  return count;
}

Names announced_in(const std::string& output) {
  Names ids;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with("FOUND ")) {
      ids.emplace_back(line.substr(6, line.find(':') - 6));
    }
  }
  return ids;
}

Names measured_findings(const std::string& out) {
  Names ids;
  const auto summary = read_summary(out);
  for (const auto& finding : summary["findings"]) {
    if (read_case(out + "/" + finding["case"].get<std::string>()).header.rate) {
      ids.push_back(finding["id"]);
    }
  }
  return ids;
}

/// The example, which stops answering at its 5th case, in a child of its own.
std::string stuck_worker(const Scratch& folder) {
  return shell_quote(
      altered_example(folder, "            try:\n",
                      "            globals().setdefault('asked', []).append(request)\n"
                      "            if len(asked) > 5:\n"
                      "                os.system('touch stuck; sleep 600')\n"
                      "            try:\n"));
}

TEST(Durability, AKillLosesNoAnnouncedFindingAndLeavesNoHalfFile) {
  const char* wanted = std::getenv("GPUFUZZ_KILLS");
  const int kills = parse_number<int>(wanted != nullptr ? wanted : "").value_or(8);
  Random random(1);
  size_t announced = 0;
  size_t files = 0;
  for (int round = 0; round < kills; ++round) {
    SCOPED_TRACE(round);
    const Scratch folder;
    const Running campaign(
        folder,
        gpufuzz_command("--backend builtin:sim --fault early-release,missing-wait,scan-boundary,"
                        "no-eviction,stale-eviction,pinned-reuse --time 1h --out o --seed " +
                        std::to_string(round)));
    // Every other kill comes just after an announcement, when there is most to lose.
    ASSERT_TRUE(eventually([&] {
      return round % 2 == 0 ? exists(folder.path() / "o/summary.json")
                            : !announced_in(campaign.output()).empty();
    }));
    std::this_thread::sleep_for(Duration(random.below(round % 2 == 0 ? 3'000'000 : 5000)));
    campaign.send(SIGKILL);
    ASSERT_EQ(campaign.wait(), 128 + SIGKILL) << campaign.output();

    const Names ids = announced_in(campaign.output());
    announced += ids.size();
    files += expect_whole_files(folder / "o");
    expect_refusal(run_gpufuzz(folder, {"merge", "o", "--out", "m"}), 3, "unfinished");
    EXPECT_THAT(measured_findings(folder / "m"), ::testing::IsSupersetOf(ids));
    EXPECT_TRUE(eventually([&] { return processes_in(folder) == 0; }));
  }
  EXPECT_GE(announced, kills / 2);
  std::cout << kills << " kills, " << announced << " findings announced, " << files << " files\n";
}

TEST(Durability, ProgressIsOnDiskWhileNothingIsFound) {
  const Scratch folder;
  const Running campaign(folder, gpufuzz_command("--backend builtin:sim --time 1h --out o"));
  ASSERT_TRUE(eventually([&] {
    return exists(folder.path() / "o/summary.json") && read_summary(folder / "o")["cases"] > 0;
  }));
  EXPECT_EQ(read_summary(folder / "o")["state"], "running");
  EXPECT_THAT(read_text_file(folder / "o/report.html"), HasSubstr("No verdict"));
}

TEST(Durability, AnInterruptEndsWithEveryReportAndNoWorker) {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    const Scratch folder;
    std::vector<std::string> command =
        gpufuzz_command("--backend builtin:sim --fault early-release --seed 1 --time 1h --out o");
    // The tests may run under nohup, which the campaign would inherit and obey.
    command.insert(command.begin(), {"env", "--default-signal=HUP"});
    const Running campaign(folder, command);
    ASSERT_TRUE(eventually([&] { return !announced_in(campaign.output()).empty(); }));
    campaign.send(signal);
    EXPECT_EQ(campaign.wait(), 1) << campaign.output();
    EXPECT_EQ(processes_in(folder), 0);
    EXPECT_EQ(read_summary(folder / "o")["state"], "interrupted");
    EXPECT_EQ(measured_findings(folder / "o"), announced_in(campaign.output()));
    EXPECT_GE(expect_whole_files(folder / "o"), 7);
    EXPECT_THAT(read_text_file(folder / "o/summary.md"), HasSubstr("interrupted"));
  }
}

TEST(Durability, AnInterruptMakesNoKnownBugLookNew) {
  const Scratch folder;
  const Running campaign(
      folder,
      gpufuzz_command(
          "--backend builtin:sim --fault early-release --seed 1 --time 1h --out o --corpus " +
          shell_quote(source_file("corpus"))));
  ASSERT_TRUE(eventually([&] {
    return campaign.output().find("known ") != std::string::npos &&
           exists(folder.path() / "o/pending.case");
  }));
  campaign.send(SIGTERM);
  EXPECT_EQ(campaign.wait(), 0) << campaign.output();
}

TEST(Durability, AStuckWorkerNeitherHoldsUpAnInterruptNorOutlivesAKill) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const Scratch folder;
    const Running campaign(
        folder, gpufuzz_command("--seed 1 --jobs 1 --out o --worker " + stuck_worker(folder)));
    ASSERT_TRUE(eventually([&] { return exists(folder.path() / "stuck"); }));
    campaign.send(signal);
    EXPECT_EQ(campaign.wait(), signal == SIGTERM ? 0 : 128 + SIGKILL) << campaign.output();
    // Had it waited for the deadline, it would have kept the case as a hang.
    EXPECT_THAT(read_summary(folder / "o")["unsorted"], ::testing::IsEmpty());
    EXPECT_TRUE(eventually([&] { return processes_in(folder) == 0; }));
  }
}

TEST(Durability, AFullDiskIsStatus3EvenAfterAFinding) {
  const Scratch folder;
  const auto on_small_disk = [&](const std::string& script) {
    return run_command(folder,
                       {"unshare", "--map-root-user", "--mount", "sh", "-c",
                        "mkdir -p disk && mount -t tmpfs -o size=256k none disk && " + script,
                        companion_file("gpufuzz")});
  };
  if (on_small_disk("true").status != 0) {
    GTEST_SKIP() << "this machine lets no test mount a small disk";
  }
  const Finished full = on_small_disk(
      "{ \"$0\" --backend builtin:sim --fault scan-boundary --seed 1 --time 5m --out disk/o >log & "
      "until grep -qs FOUND log; do sleep 0.01; done; while kill -0 $! 2>/dev/null; "
      "do cat /dev/zero >>disk/filler 2>/dev/null; done; wait $!; status=$?; cp -r disk/o o; exit "
      "$status; }");
  expect_refusal(full, 3, "No space left on device");
  EXPECT_EQ(measured_findings(folder / "o"), announced_in(read_text_file(folder / "log")));
  expect_whole_files(folder / "o");
}

TEST(Durability, RunsThatStartTogetherGetAFolderEach) {
  const Scratch folder;
  const auto first = create_output_folder(folder / "o");
  const Finished second =
      run_command(folder, gpufuzz_command("--backend builtin:sim --cases 5 --out o"));
  EXPECT_THAT(second.out, HasSubstr("so the results go to o-2"));
  EXPECT_TRUE(is_empty(first));
}

}  // namespace
}  // namespace gpufuzz::testing
