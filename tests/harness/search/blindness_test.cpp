#include "harness/search/blindness.h"

#include <csignal>
#include <fstream>

#include "program/files.h"
#include "reports/console.h"
#include "tests/support/nights.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

using Blindness = Nights;

constexpr const char* kDivisionByZero =
    "x = input f32[1] values=[1]; z = sub x x; y = div x z; output y";
constexpr const char* kAbsolute = "x = input i32[4] seed=1; y = abs x; output y";

TEST_F(Blindness, MostCasesRejectedIsNotGreenEvenIfThatIsKnown) {
  accept(kAbsolute, buggy("any:error-700"));
  folder.write("known/given.case",
               "# Signature: error message=\"RuntimeError('CUDA error 700 at N, for N')\"\ngpufuzz "
               "1\nbackend worker\nx = input i32[4] seed=1\ny = abs x\noutput y\n");
  expect_refusal(night("--corpus known --seed 1 --cases 50 --elements 8" + buggy("any:error-700")),
                 3, "were rejected");
}

TEST_F(Blindness, MostCasesOutOfMemoryIsNotGreen) {
  expect_refusal(night("--seed 1 --cases 50" + buggy("full-card")), 3, "49 ran out of memory");
}

TEST_F(Blindness, AModeThatNeverTakesEffectInAmpleCasesIsNotGreen) {
  expect_refusal(night("--seed 1 --cases 200 --elements 8" + buggy("ignores-stalls")), 3,
                 "stall never took effect");
  EXPECT_EQ(night("--seed 1 --cases 10 --elements 8" + buggy("ignores-stalls")).status, 0);
}

TEST_F(Blindness, AHandfulOfCasesIsNotGreenWhereMoreAreAskedFor) {
  expect_refusal(night("--seed 1 --cases 4 --min-cases 10" + planted("none")), 3, "only 4 cases");
  EXPECT_EQ(night("--seed 1 --cases 10 --min-cases 10 --shard 1/2" + planted("none")).status, 0);
}

TEST_F(Blindness, MostCasesLostOrUndeterminedIsNotGreen) {
  Summary summary{.seconds = 1, .families = {{"dag", {10, 1}}}};
  EXPECT_EQ(blindness_of(summary, {}), "");
  summary.families["dag"].undetermined = 6;
  EXPECT_THAT(blindness_of(summary, {}), HasSubstr("60% of the elements were undetermined"));
  summary.lost_cases = summary.unanswered = 6;
  EXPECT_THAT(blindness_of(summary, {}), HasSubstr("6 were lost"));
}

TEST_F(Blindness, NothingDeterminedIsNoPass) {
  folder.write("outputs.json", R"({"y": [12345]})");
  const std::string vague = write_case(kDivisionByZero);
  expect_refusal(gpufuzz("check " + vague + " --outputs outputs.json"), 3,
                 "no element is determined");
  expect_refusal(gpufuzz("replay " + vague + planted("none")), 3, "no element is determined");
  const Night mixed =
      night("replay " + vague + " " + write_case(kAbsolute, "b.case") + planted("none"));
  EXPECT_EQ(mixed.status, 0);
  EXPECT_EQ(mixed.summary["skipped"], 1);
}

TEST_F(Blindness, ALostCaseIsKeptAndCountedInEveryReport) {
  const Night once = night("--seed 1 --cases 60 --elements 8" + buggy("one-error"));
  EXPECT_EQ(once.status, 0) << once.out << once.err;
  for (const Night& shown : {once, night("merge " + once.folder)}) {
    EXPECT_EQ(shown.summary["lost_cases"], 1);
    EXPECT_THAT(
        read_text_file(shown.folder + "/" + shown.summary["lost"][0]["case"].get<std::string>()),
        HasSubstr("illegal memory access"));
    for (const char* report : {"/summary.md", "/report.html", "/junit.xml"}) {
      EXPECT_THAT(read_text_file(shown.folder + report), HasSubstr("illegal memory access"))
          << report;
    }
  }
}

TEST_F(Blindness, ARaceThatWasLostByLuckGetsAStallThatRepeatsIt) {
  const Night lucky =
      night("--seed 1 --cases 5 --elements 8 --stress none" + buggy("races ignores-stalls"));
  ASSERT_EQ(lucky.status, 1) << lucky.out << lucky.err;
  const nlohmann::json& finding = lucky.summary["findings"][0];
  EXPECT_EQ(finding["fails"], 20);
  EXPECT_THAT(finding["signature"].get<std::string>(), HasSubstr("stress=[stall]"));
}

TEST_F(Blindness, AnInterruptedRunIsAnErrorInJunit) {
  const Running campaign(folder, gpufuzz_command("--backend builtin:sim --time 1h --out o"));
  ASSERT_TRUE(eventually([&] {
    return exists(folder.path() / "o/summary.json") && read_summary(folder / "o")["cases"] > 0;
  }));
  campaign.send(SIGTERM);
  campaign.wait();
  EXPECT_THAT(read_text_file(folder / "o/junit.xml"),
              ::testing::ContainsRegex("<error message=\"[^\"]*interrupted"));
}

using TimeLimits = Nights;

TEST_F(TimeLimits, AWorkersDeathIsSeenThoughItsChildHoldsThePipe) {
  EXPECT_THAT(
      gpufuzz("replay --runs 1 " + write_case(kAbsolute) + buggy("abs:crash has-child impatient"))
          .out,
      HasSubstr("crash: the worker died: signal 11"));
}

TEST_F(TimeLimits, AnUncaughtExceptionIsNamedAndNotItsStack) {
  EXPECT_THAT(gpufuzz("replay --runs 1 " + write_case(kAbsolute) + buggy("abs:uncaught")).out,
              HasSubstr("signal 6 (Aborted): what():  CUDA error: misaligned address\n"));
}

TEST_F(TimeLimits, MeasuringAHangStopsWhenTheTimeIsUp) {
  const Night hung = night("--seed 1 --elements 8 --time 5s --reduce-time 2s --max-findings 1" +
                           buggy("abs:hang impatient"));
  EXPECT_EQ(hung.status, 1) << hung.out << hung.err;
  EXPECT_LT(hung.summary["findings"][0]["runs"], 10);
}

TEST_F(TimeLimits, AWorkerThatIsStuckAtTheEndIsAbandonedWithItsCaseKept) {
  // The worker's own deadline is 30 s. Waiting for that would have made the case a hang.
  const Night stuck = night("--seed 1 --elements 8 --time 1s --reduce-time 0s" + buggy("abs:hang"));
  expect_refusal(stuck, 3, "the run was blind");
  EXPECT_THAT(stuck.summary["lost"].at(0)["detail"], HasSubstr("had not answered"));
  EXPECT_EQ(processes_in(folder), 0);
}

TEST(Progress, WithoutATerminalTheLatestIsRepeatedAsPlainLines) {
  const Scratch folder;
  std::ostringstream unread;
  std::ofstream log(folder / "log");
  Console console(unread, log, std::chrono::milliseconds(20));
  console.progress("1 case");
  console.progress("2 cases");
  EXPECT_TRUE(
      eventually([&] { return read_text_file(folder / "log").ends_with("2 cases\n2 cases\n"); }));
}

}  // namespace
}  // namespace gpufuzz::testing
