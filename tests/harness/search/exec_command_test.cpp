#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "backends/protocol/process.h"
#include "program/files.h"
#include "program/text.h"
#include "tests/backends/preload/fixture.h"

namespace gpufuzz::exec {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using testing::Finished;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::script_command;
using Words = std::vector<std::string>;

/// Rounds in which stream b doubles x while stream a overwrites it, unless `guard` orders them.
/// Harmless launches lie before and after the kernel that must be late.
std::string racy_rounds(const std::string& guard) {
  std::string script = "alloc x 4; alloc y 4; alloc z 4; set z 0 a; sync a; twice z z b; sync b;";
  for (int round = 0; round < 4; ++round) {
    script += "set x 21 a; sync a; set z 1 b; set z 2 b; twice y x b; set z 3 b;" + guard +
              "nap 2; set x 0 a; sync-all; expect y 42;";
  }
  return script;
}

/// A shell script that has the CUDA script's program as $0.
Words in_shell(const std::string& text) { return {"sh", "-c", text, script_command("").front()}; }

Finished run_exec(const testing::Scratch& folder, Words flags, const Words& command,
                  const gpufuzz::Environment& environment) {
  flags.insert(flags.begin(), "exec");
  flags.emplace_back("--");
  flags.insert(flags.end(), command.begin(), command.end());
  return run_gpufuzz(folder, flags, environment);
}

class Exec : public testing::OnEachDriver {
 protected:
  Finished exec(const Words& flags, const std::string& script) {
    return run_exec(folder, flags, script_command(script), driver_environment());
  }

  nlohmann::json summary() {
    return nlohmann::json::parse(read_text_file(folder / "gpufuzz-out/summary.json"));
  }

  Finished replay() {
    return run_gpufuzz(folder, {"replay", "gpufuzz-out/reduced.schedule", "--runs", "2"},
                       driver_environment());
  }
};
GPUFUZZ_ON_EACH_DRIVER(Exec);

TEST_P(Exec, FindsARaceAndNamesTheKernelThatMustBeLate) {
  const Finished found = exec({}, racy_rounds(""));
  ASSERT_EQ(found.status, 1) << found.out << found.err;
  EXPECT_THAT(
      found.out,
      AllOf(HasSubstr("must be late: kernel scale::twice(unsigned int*, unsigned int const*)"),
            HasSubstr("on stream 2"), HasSubstr("gpufuzz-cuda-script+0x")));
  const auto finding = summary()["findings"].at(0);
  EXPECT_EQ(finding["statements"], 1);
  EXPECT_EQ(finding["fails"], 10);
  EXPECT_LE(summary()["cases"], 3);  // One run for each stream.

  const Finished again = replay();
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.out, AllOf(::testing::StartsWith("running "), HasSubstr("fails 2/2")));
}

TEST_P(Exec, FindsNothingInTheCorrectForm) {
  const Finished found = exec({"--runs", "5"}, racy_rounds("record e b; wait a e;"));
  EXPECT_EQ(found.status, 0) << found.out << found.err;
  EXPECT_GT(summary()["stress"]["stall"], 0);
  EXPECT_EQ(summary()["stress"]["poison"], 15);
}

TEST_P(Exec, ReportsWhatHeldTheMemoryWhenItRanOut) {
  const Finished found = exec({"--memory", "8MiB"},
                              "alloc small 100; alloc gone 0x100000; free gone; alloc a 0x200000;"
                              "virtual b 0x200000; alloc c 0x200000; twice a c s; set b 1 s;"
                              "alloc d 0x300000");
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.out,
              AllOf(HasSubstr("Failed request: 3.00 MiB by cuMemAlloc, with 6.00 MiB in use of 8"),
                    HasSubstr("Memory over time"), ContainsRegex("3 x +2.00 MiB = +6.00 MiB"),
                    HasSubstr("4.00 MiB in 2 blocks, first used by kernel scale::twice"),
                    HasSubstr("2.00 MiB in 1 block, first used by memset"),
                    Not(HasSubstr("1.00 MiB =")), HasSubstr("cannot tell garbage from live data")));
  EXPECT_EQ(summary()["findings"].at(0)["kind"], "oom");
  EXPECT_EQ(replay().status, 1);
}

/// What does not depend on the driver.
class ExecAlone : public ::testing::Test {
 protected:
  Finished exec(const Words& flags, const Words& command) {
    return run_exec(folder, flags, command, environment);
  }

  void expect_refusal(const Finished& finished, int status, const std::string& cause) {
    EXPECT_EQ(finished.status, status) << finished.out << finished.err;
    EXPECT_THAT(finished.err, HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(finished.err, '\n'), 1) << finished.err;
  }

  /// Whether the process whose id is in the file has ended, or does so soon.
  bool has_ended(const std::string& file) {
    const std::string status =
        "/proc/" + std::string(trim(read_text_file(folder / file))) + "/stat";
    for (int i = 0; i < 500; ++i) {
      try {
        if (read_text_file(status).find(") Z ") != std::string::npos) {
          return true;
        }
      } catch (const std::runtime_error&) {
        return true;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
  }

  testing::Scratch folder;
  gpufuzz::Environment environment = testing::stand_in_environment();
};

/// Uses CUDA without fault, as the first step of a shell script.
const std::string kTouch = "\"$0\" linked 'alloc x 4; set x 1 a; sync a'; ";

TEST_F(ExecAlone, NamesTheBlockThatIsReadBeforeItIsWritten) {
  const Finished found =
      exec({}, script_command("alloc a 4; alloc b 8; alloc c 12; alloc d 16; set a 1 0; print c"));
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.out, AllOf(HasSubstr("prints '7ffa5a5a' where unstressed runs print '0'"),
                               HasSubstr("With 1 action"), HasSubstr("poison nan from 3 to 3"),
                               HasSubstr("is read before it is written: cuMemAlloc of 12 B")));
  EXPECT_EQ(exec({"--compare", "status"}, script_command("alloc c 4; print c")).status, 0);
}

TEST_F(ExecAlone, AKnownFindingKeepsItGreenAndDoesNotHideAnother) {
  const auto script = [&](const std::string& text) { folder.write("script", text); };
  const Words command = in_shell("\"$0\" linked \"$(cat script)\"");
  script(racy_rounds(""));
  ASSERT_EQ(exec({}, command).status, 1);
  const auto summary = [&](const std::string& out) {
    return nlohmann::json::parse(read_text_file(folder / (out + "/summary.json")));
  };
  const std::string id = summary("gpufuzz-out")["findings"][0]["id"];
  ASSERT_EQ(run_gpufuzz(folder, {"corpus", "add", id}).status, 0);
  EXPECT_THAT(run_gpufuzz(folder, {"corpus", "list"}).out, ::testing::StartsWith(id));
  EXPECT_EQ(run_gpufuzz(folder, {"replay", "corpus", "--runs", "2"}, environment).status, 0);

  const Finished green = exec({"--corpus", "corpus", "--out", "green"}, command);
  EXPECT_EQ(green.status, 0) << green.out << green.err;
  EXPECT_EQ(summary("green")["findings"].at(0)["id"], id);
  EXPECT_EQ(summary("green")["findings"].at(0)["known"], true);

  script(racy_rounds("") +
         "pinned p 4; alloc w 4; write p 7; copy w p c; write p 8; sync c; expect w 7");
  const Finished red = exec({"--corpus", "corpus", "--out", "red"}, command);
  EXPECT_EQ(red.status, 1) << red.out << red.err;
  EXPECT_THAT(red.out, HasSubstr("must be late: copy"));
}

TEST_F(ExecAlone, NamesACopyInAChildProcess) {
  const Finished found =
      exec({}, in_shell(kTouch + "\"$0\" dlsym 'pinned p 4; alloc x 4; write p 7; copy x p a;"
                                 "write p 8; sync a; expect x 7'"));
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.out, AllOf(HasSubstr("process 1 stream 1 launch 0"),
                               HasSubstr("must be late: copy cuMemcpyAsync of 4 B")));
}

TEST_F(ExecAlone, ACleanFailureWithoutMemoryIsNoFindingButACrashIs) {
  const Words flags{"--stress", "fail-alloc,evict", "--runs", "4"};
  EXPECT_EQ(exec(flags, script_command("alloc a 400; alloc b 400")).status, 0);
  const Finished found =
      exec({"--stress", "fail-alloc"}, script_command("alloc a 4; or-crash alloc b 8"));
  EXPECT_EQ(found.status, 1);
  EXPECT_THAT(found.out, AllOf(HasSubstr("crash: signal"), HasSubstr("fail-alloc 2\n"),
                               HasSubstr("must be refused: cuMemAlloc of 8 B")));
}

TEST_F(ExecAlone, SaysWhenTheCommandFitsTheMemory) {
  const Finished found =
      exec({"--memory", "1MiB", "--stress", "none"}, script_command("alloc a 9"));
  EXPECT_EQ(found.status, 0);
  EXPECT_THAT(found.out, HasSubstr("It fits in 1MiB, with a peak of 9 B"));
}

TEST_F(ExecAlone, ABlindRunIsNeverAPass) {
  expect_refusal(exec({}, {"true"}), 3, "never touched CUDA");
  expect_refusal(exec({}, {"false"}), 3, "never touched CUDA");
  expect_refusal(exec({}, script_command("")), 3, "beyond loading the driver");
  expect_refusal(exec({}, {"./absent"}), 3, "cannot start");
  expect_refusal(exec({"--stress", "stall,poison"}, script_command("alloc a 4")), 3,
                 "stall never took effect");
  environment["STAND_IN_REJECTS_HOLD"] = "1";
  expect_refusal(exec({}, script_command("alloc a 4")), 3, "the stall kernel did not load");
}

TEST_F(ExecAlone, StressesACommandWhoseFirstRunsFailAndSaysWhatItCannotSee) {
  const Finished finished =
      exec({"--runs", "1"}, in_shell(kTouch + "echo >> runs; test $(wc -l < runs) -gt 6 &&"
                                              "echo sum 3 in 2ms"));
  EXPECT_THAT(finished.err, HasSubstr("stress does not make that clearly worse"));
  EXPECT_THAT(finished.out, HasSubstr("without stress: 6 of 9 runs fail"));
  EXPECT_THAT(finished.out, HasSubstr("is not compared: sum 3 in [[2]]ms"));
  EXPECT_THAT(exec({"--runs", "1"}, script_command("alloc a 4; find cuMemcpyAnew 99000")).out,
              HasSubstr("gets no stress: cuMemcpyAnew"));
}

TEST_F(ExecAlone, SaysWhenThereIsNothingToCompareWith) {
  expect_refusal(
      exec({}, in_shell(kTouch + "echo no input >&2; exit 4")), 2,
      "fails without any stress, so there is nothing to compare with (exit status 4: no");
  expect_refusal(exec({}, in_shell(kTouch + "echo more >> grows; cat grows")), 2,
                 "varies beyond comparison");
}

TEST_F(ExecAlone, AFailureThatStressDoesNotCauseIsNoFinding) {
  const Finished found =
      exec({}, in_shell(kTouch + "echo >> count; test $(($(wc -l < count) % 3)) != 0"));
  expect_refusal(found, 2, "unstressed runs");
}

TEST_F(ExecAlone, TimingsAndProcessIdsAreNoFinding) {
  const Finished found = exec(
      {"--runs", "3"}, in_shell(kTouch + "echo result 7 in $(date +%N) ns by $$ at $(date +%T)"));
  EXPECT_EQ(found.status, 0) << found.out << found.err;
}

TEST_F(ExecAlone, ArgumentsArriveAsTheyAreAlsoOnReplay) {
  const Words awkward{"a b", "", "$(touch made)", "[1,2]", "[]", "--", "--runs", "replay", "x\ny'"};
  Words command = in_shell(R"(printf '%s|' "$@" > seen; "$0" linked 'alloc c 4; expect c 0')");
  command.insert(command.end(), awkward.begin(), awkward.end());
  const std::string expected = "a b||$(touch made)|[1,2]|[]|--|--runs|replay|x\ny'|";
  ASSERT_EQ(exec({}, command).status, 1);
  EXPECT_EQ(read_text_file(folder / "seen"), expected);

  std::filesystem::remove(folder / "seen");
  const testing::Scratch elsewhere;
  EXPECT_EQ(run_gpufuzz(elsewhere, {"replay", folder / "gpufuzz-out/reduced.schedule"}, environment)
                .status,
            1);
  EXPECT_EQ(read_text_file(folder / "seen"), expected);
  EXPECT_FALSE(std::filesystem::exists(folder / "made"));
}

TEST_F(ExecAlone, ReplayPassesOnlyIfItsScheduleTookEffect) {
  const auto replay = [&](const std::string& action) {
    const std::string file =
        folder.write("edited", "gpufuzz-schedule 1\ncommand " + script_command("").front() +
                                   " linked 'alloc x 4; set x 1 a; sync a'\n" + action);
    return run_gpufuzz(folder, {"replay", file, "--runs", "2"}, environment);
  };
  EXPECT_EQ(replay("stall 400ms stream 1 launch 0 until-blocked").status, 0);
  expect_refusal(replay("stall 400ms stream 1 launch 1"), 3, "stall never took effect");
  expect_refusal(replay("stall soon"), 2, "edited:3: 'soon' is not a duration");
}

TEST_F(ExecAlone, InterestingMeansThatOnlyStressMakesItFail) {
  EXPECT_EQ(exec({"--interesting"}, script_command(racy_rounds(""))).status, 0);
  EXPECT_EQ(exec({"--interesting"}, script_command(racy_rounds("sync b;"))).status, 1);
  EXPECT_NE(exec({"--interesting"}, script_command("alloc x 4; set x 1 0; expect x 2")).status, 0);
  EXPECT_EQ(exec({"--interesting", "--memory", "8"}, script_command("alloc x 9")).status, 0);
  EXPECT_EQ(exec({"--interesting", "--memory", "8"}, script_command("alloc x 8")).status, 1);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(ExecAlone, ATimeOutEndsTheWholeProcessGroup) {
  expect_refusal(
      exec({"--timeout", "1s"}, in_shell("sleep 60 & echo $! > child; " + kTouch + "wait")), 2,
      "still running after");
  EXPECT_TRUE(has_ended("child"));
}

TEST_F(ExecAlone, CtrlCEndsTheWholeProcessGroup) {
  const Finished finished = exec({}, in_shell("sleep 60 & echo $! > child; kill -INT $PPID; wait"));
  expect_refusal(finished, 3, "nothing was tested");
  EXPECT_TRUE(has_ended("child"));
}

TEST_F(ExecAlone, BadFlagsAreNamed) {
  expect_refusal(exec({}, {}), 2, "needs a command");
  expect_refusal(run_gpufuzz(folder, {"exec", "true"}), 2, "needs a command after --");
  expect_refusal(exec({"--runs", "0"}, {"true"}), 2, "--runs: it must be above 0");
  expect_refusal(exec({"--memory", "lots"}, {"true"}), 2, "--memory: 'lots' is not a size");
  expect_refusal(exec({"--stress", "lazy-gc"}, {"true"}), 2, "exec has no mode 'lazy-gc'");
  expect_refusal(exec({"--compare", "stderr"}, {"true"}), 2, "choose from status, stdout");
}

}  // namespace
}  // namespace gpufuzz::exec
