#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "backends/preload/control.h"
#include "tests/backends/preload/fixture.h"

namespace gpufuzz::preload {
namespace {

using ::testing::HasSubstr;
using testing::script_command;

/// Both kernels are loaded first, because a first launch can wait for the whole device.
const std::string kPrelude =
    "alloc x 4; alloc y 4; twice y x a; linger 0 b; set x 1 c; set y 0 a; sync-all;";

class Preload : public testing::OnEachDriver {
 protected:
  gpufuzz::Environment environment() const {
    auto variables = control.environment();
    variables.merge(driver_environment());
    return variables;
  }

  /// The script's output.
  std::string run(const std::string& script, const RunPlan& plan = {},
                  const std::string& route = "lookup-v2") {
    control.begin_run(plan);
    const auto finished = run_command(folder, script_command(script, route), environment());
    counts = control.end_run();
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(control.failure(), "");
    return finished.out;
  }

  /// Whether `blocking` ends a hold on stream `held`. An equal hold that began earlier, on a
  /// stream that nobody waits for, is the clock.
  bool ends_hold(const std::string& held, const std::string& blocking, const RunPlan& plan = {}) {
    return run(kPrelude + "stall 0 300; stall 1 400; linger 0 c; set x 2 " + held + ";" + blocking +
                   "; query c",
               plan) == "pending\n";
  }

  Control control;
  RunCounts counts;
};
GPUFUZZ_ON_EACH_DRIVER(Preload);

TEST_P(Preload, HoldsALaunchHoweverTheProgramReachesTheDriver) {
  for (const char* route : {"linked", "dlsym", "lookup", "lookup-v2", "per-thread"}) {
    EXPECT_EQ(run(kPrelude + "stall 1 400; set x 3 0; query-event e; sync 0; twice y x 0; query 0;"
                             "set x 4 a; sync a; print y",
                  {}, route),
              "ready\npending\n8\n")
        << route;
    EXPECT_EQ(counts.stalls, 1) << route;
    EXPECT_EQ(counts.launches, 8) << route;
    EXPECT_EQ(counts.allocations, 2) << route;
  }
}

TEST_P(Preload, AHoldEndsAtItsDeadline) {
  EXPECT_EQ(run(kPrelude + "stall 0 1; set x 2 a; nap 300; query a"), "ready\n");
}

TEST_P(Preload, AHoldEndsWhenTheHostBlocksBehindIt) {
  EXPECT_TRUE(ends_hold("a", "sync a"));
  EXPECT_TRUE(ends_hold("a", "record e a; sync-event e"));
  EXPECT_TRUE(ends_hold("a", "record e a; wait b e; sync b"));
  EXPECT_TRUE(ends_hold("a", "record e a; destroy a; wait b e; record f b; sync-event f"));
  EXPECT_TRUE(ends_hold("a", "fetch x a"));
  EXPECT_TRUE(ends_hold("0", "expect x 2"));
  EXPECT_TRUE(ends_hold("blocking", "expect x 2"));
  EXPECT_FALSE(ends_hold("a", "sync a", {.end_stalls_when_blocked = false}));
}

TEST_P(Preload, AHoldOutlastsEverythingElse) {
  for (const std::string other : {"query-event e", "sync b", "sync-event before", "expect x 1",
                                  "copy p x a", "sync-on-helper a"}) {
    EXPECT_THAT(run(fmt::format("{} pinned p 4; record before a; stall 0 400; set x 2 a;"
                                "record e a; {}; query a; sync a; nap 10",
                                kPrelude, other)),
                ::testing::EndsWith("pending\n"))
        << other;
  }
}

TEST_P(Preload, AnyThreadEndsTheHoldOfOneThatHasEnded) {
  EXPECT_EQ(run(kPrelude + "stall 0 300; stall 1 400; linger 0 c; on-ended-thread set x 2 a;"
                           "sync a; query c"),
            "pending\n");
}

TEST_P(Preload, AHelperThreadEndsAHoldOnlyIfItsWaitsCount) {
  const std::string script = "stall 0 450; set x 2 a; sync-on-helper a; nap 100; query a; sync a";
  EXPECT_EQ(run(kPrelude + "count-waits 1;" + script), "ready\n");
  EXPECT_EQ(run(kPrelude + "count-waits 0;" + script), "pending\n");
}

TEST_P(Preload, AWorkerCanCountAndForgetItsOwnStalls) {
  EXPECT_EQ(run(kPrelude + "stall 0 400; stall 1 400; set x 2 a; sync a; end-stalls; set x 3 a;"
                           "end-stalls"),
            "1\n0\n");
  EXPECT_EQ(counts.stalls, 0);
}

TEST_P(Preload, ALoanIsInUseWhileWorkThatWasGivenItIsQueued) {
  const std::string held = kPrelude + "alloc z 4; lend x; lend z; stall 0 400; twice y x a;";
  EXPECT_EQ(run(held + "take-back x; take-back z; sync a"), "1\n0\n");
  EXPECT_EQ(run(held + "sync a; take-back x"), "0\n");
}

TEST_P(Preload, CountsLaunchesWithoutItsOwn) {
  EXPECT_EQ(run(kPrelude + "launches; stall 0 1; set x 1 a; launches"), "4\n5\n");
}

TEST_P(Preload, WorkThatIsNotHeldFinishesBeforeAHoldEnds) {
  const std::string race = kPrelude + "stall 0 400; set x 5 a; linger 30 b; twice y x b;";
  EXPECT_EQ(run(race + "sync-all; print y"), "2\n");
  EXPECT_EQ(run(race + "record e a; wait b e; sync b; print y"), "2\n");
  // A non-blocking stream is not behind a hold on the default stream.
  EXPECT_EQ(run(kPrelude + "stall 0 400; set x 5 0; linger 30 b; twice y x b; sync-all; print y"),
            "2\n");
}

TEST_P(Preload, HoldsEndInTheOrderOfTheirDeadlines) {
  const std::string race = "set x 5 a; set x 6 b; sync-all; print x";
  EXPECT_EQ(run(kPrelude + "stall 0 450; stall 1 200;" + race), "5\n");
  EXPECT_EQ(run(kPrelude + "stall 0 200; stall 1 450;" + race), "6\n");
  EXPECT_EQ(counts.stalls, 2);
}

TEST_P(Preload, MoreHoldsThanSlotsComeAndGo) {
  std::string script = kPrelude;
  for (int i = 0; i < 100; ++i) {
    script += "stall 0 400; set x 2 a; sync a;";
  }
  run(script);
  EXPECT_EQ(counts.stalls, 100);
}

TEST_P(Preload, AKernelsFirstLaunchCanBeHeld) {
  EXPECT_EQ(run("alloc x 4; stall 0 400; twice x x a; query a; sync a"), "pending\n");
}

TEST_P(Preload, AStallThatTheHostWaitedOutDoesNotCount) {
  run(kPrelude + "stall 0 400; print x");
  EXPECT_EQ(counts.stalls, 0);
}

TEST_P(Preload, NothingIsInjectedDuringCapture) {
  EXPECT_EQ(run(kPrelude + "stall 0 400; capture a; twice y x a; alloc z 4; end-capture a;"
                           "graph a; query a; sync a; print y",
                {.poison = true}),
            "1 nodes\npending\n2\n");
  EXPECT_EQ(counts.poisoned, 2);
}

TEST_P(Preload, RulesHoldLaunchesOfAProgramThatAsksForNone) {
  const std::string script = kPrelude + "set x 2 a; set x 3 a; record e a; set x 4 a; sync a";
  run(script, {.stall_rules = {{.microseconds = 400'000, .stream = 1, .launch = 3}}});
  EXPECT_EQ(counts.stalls, 1);
  run(script, {.stall_rules = {{.microseconds = 400'000, .process = 1}}});
  EXPECT_EQ(counts.stalls, 0);
  run(script, {.stall_rules = {{.microseconds = 100'000, .stream = 3, .percent = 100}}});
  EXPECT_EQ(counts.stalls, 1);
  // Kept late: before the first launch, after the host has waited, and after the event.
  run("alloc x 4; set x 1 a; set x 1 a; sync a; set x 2 a; set x 3 a; record e a; set x 4 a;"
      "sync a",
      {.stall_rules = {{.microseconds = 300'000, .stream = 1}}});
  EXPECT_EQ(counts.stalls, 3);
}

TEST_P(Preload, PoisonsEveryKindOfFreshMemory) {
  EXPECT_EQ(run("alloc a 6; pinned b 7; pooled c 4; virtual d 0x200000; pitched e 4;"
                "print a; print b; print c; print d; print e",
                {.poison = true}),
            "7ffa5a5a\n5a5a5a5a\n7ffa5a5a\n5a5a5a5a\n7ffa5a5a\n");
  EXPECT_EQ(counts.poisoned, 5);
  run("alloc a 4; pinned b 4");
  EXPECT_EQ(counts.poisoned, 0);
}

TEST_P(Preload, PoisonsAPooledBlockBehindItsLastLegalUse) {
  EXPECT_EQ(run(kPrelude + "pooled keep 4; pooled z 4; set z 1 0; sync 0; stall 0 400;"
                           "twice y z a; free z; sync a; print y",
                {.poison = true}),
            "b4b4b4b4\n");
}

TEST_P(Preload, TheCapCoversEveryKindOfAllocation) {
  for (const std::string kind : {"alloc", "pooled", "virtual"}) {
    EXPECT_EQ(run(fmt::format("{0} a 0x400000; card; try {0} b 0x400000; free a;"
                              "{0} c 0x600000; card",
                              kind),
                  {.cap = 6 << 20}),
              "2097152 of 6291456 of 6291456\nout of memory\n0 of 6291456 of 6291456\n");
    EXPECT_EQ(counts.capped, 1) << kind;
    EXPECT_EQ(counts.peak_bytes, 6 << 20) << kind;
  }
}

TEST_P(Preload, PaddingCountsAndAResetFreesEverything) {
  run("pitched a 4; reset; alloc b 8; stall 0 400; set b 1 a; sync a", {.poison = true});
  EXPECT_EQ(counts.peak_bytes, 1024);
  EXPECT_EQ(counts.live_bytes, 8);
  EXPECT_EQ(counts.stalls, 1);
}

TEST_P(Preload, TheResetThatCudartAsksForFreesEverythingToo) {
  EXPECT_EQ(
      run("alloc a 60; old-reset; try alloc b 60; stall 0 400; set b 1 a; sync a", {.cap = 100}),
      "");
  EXPECT_EQ(counts.stalls, 1);
}

TEST_P(Preload, APoolCountsAgainstTheCapOnlyIfItIsOnTheDevice) {
  EXPECT_EQ(run("try host-pool a 200; try device-pool b 60; try device-pool c 60", {.cap = 100}),
            "out of memory\n");
  EXPECT_EQ(counts.live_bytes, 60);
}

TEST_P(Preload, EachContextHasItsOwnStreamsAndEndsOnlyItsOwnHolds) {
  const std::string start =
      "alloc x 4; set x 1 0; sync-all; context other; alloc y 4; set y 1 0;"
      "sync-all; stall 0 400; set y 2 0; context primary;";
  for (const char* route : {"lookup-v2", "per-thread"}) {
    for (const char* elsewhere : {"sync-all", "sync 0", "free x"}) {
      if (GetParam() == "Gpu" && std::string_view(elsewhere) == "free x") {
        continue;  // The driver may wait for the whole card, which both contexts share.
      }
      EXPECT_EQ(run(start + elsewhere + "; nap 20; context other; query 0; sync-all", {}, route),
                "pending\n")
          << route << ", " << elsewhere;
    }
  }
}

TEST_P(Preload, FailsOnlyTheChosenAllocation) {
  EXPECT_EQ(run("alloc a 4; try pooled b 4; alloc c 4", {.fail_allocation = 2}), "out of memory\n");
  EXPECT_EQ(counts.failed_allocations, 1);
  EXPECT_EQ(counts.live_bytes, 8);
}

TEST_P(Preload, ShrinksTheDeviceHeap) {
  control = Control(4 << 20);
  EXPECT_EQ(run("alloc a 4; heap; set-heap 0x1000000; heap"), "4194304\n4194304\n");
  EXPECT_EQ(counts.heaps_shrunk, 2);
}

TEST_P(Preload, ChildProcessesShareTheCapAndGiveItBackWhenTheyEnd) {
  control.begin_run({.cap = 100});
  const auto finished = run_command(
      folder,
      {"sh", "-c", R"("$0" dlsym "alloc a 60"; "$0" linked "alloc a 70; try alloc b 31")",
       script_command("").front()},
      environment());
  EXPECT_EQ(finished.out, "out of memory\n");
  EXPECT_EQ(control.end_run().processes, 2);
  EXPECT_EQ(control.end_run().peak_bytes, 70);
}

TEST_P(Preload, APersistentProcessIsSteeredRunByRun) {
  const Pipe input = make_pipe();
  Pipe output = make_pipe();
  control.begin_run({});
  const Process worker({script_command("alloc x 4; stall 1 400; set x 1 a; sync a; await;"
                                       "set x 2 a; sync a; alloc y 4; try alloc z 4; await"),
                        environment(),
                        {{0, input.read_end.get()}, {1, output.write_end.get()}}});
  output.write_end = Descriptor();
  const auto next_output = [&] {
    std::string text(100, 0);
    text.resize(std::max<ssize_t>(read(output.read_end.get(), text.data(), text.size()), 0));
    return text;
  };
  ASSERT_EQ(next_output(), "idle\n");
  control.begin_run({.poison = true, .fail_allocation = 2});
  ASSERT_EQ(write(input.write_end.get(), "\n", 1), 1);
  ASSERT_EQ(next_output(), "out of memory\nidle\n");
  counts = control.end_run();
  EXPECT_EQ(counts.launches, 1);
  EXPECT_EQ(counts.stalls, 0);
  EXPECT_EQ(counts.poisoned, 1);
  EXPECT_EQ(counts.live_bytes, 8);
}

TEST_P(Preload, RtldNextStartsAfterTheCallerAndNotAfterTheLibrary) {
  EXPECT_EQ(run("find-next gpufuzz_stall; find cuLaunchKernel 12000"), "wrapped\nwrapped\n");
}

class PreloadAlone : public ::testing::Test {
 protected:
  testing::Finished run(const std::vector<std::string>& command, gpufuzz::Environment variables) {
    variables.merge(control.environment());
    return run_command(folder, command, variables);
  }

  testing::Scratch folder;
  Control control;
};

TEST_F(PreloadAlone, LeavesAProgramWithoutCudaAlone) {
  const auto finished = run({"sh", "-c", "echo one | cat"}, {});
  EXPECT_EQ(finished.out + finished.err, "one\n");
  EXPECT_EQ(control.end_run().processes, 0);
}

TEST_F(PreloadAlone, AStallKernelThatDoesNotLoadIsAFailure) {
  auto variables = testing::stand_in_environment();
  variables["STAND_IN_REJECTS_HOLD"] = "1";
  EXPECT_EQ(run(script_command("alloc x 4; stall 0 1; set x 1 a"), variables).status, 0);
  EXPECT_THAT(control.failure(), HasSubstr("the stall kernel did not load"));
}

TEST_F(PreloadAlone, ASignatureFromALaterDriverIsNotWrapped) {
  const auto find = [&](const std::string& script) {
    return run(script_command(script), testing::stand_in_environment()).out;
  };
  EXPECT_EQ(find("find cuLaunchKernel 13020; find cuMemsetD8Async 13020; find cuInit 99000"),
            "wrapped\nwrapped\nnot wrapped\n");
  EXPECT_EQ(control.warning(), "");
  EXPECT_EQ(find("find cuLaunchKernel 99000; find cuMemcpyAnew 99000; find cuLaunchKernel 99000"),
            "not wrapped\nnot wrapped\nnot wrapped\n");
  EXPECT_THAT(control.warning(), ::testing::EndsWith("no stress: cuLaunchKernel, cuMemcpyAnew"));
}

TEST_F(PreloadAlone, AProbeFindsOnlyWhatTheDriverHas) {
  const auto command =
      script_command("find-anywhere cuLaunchKernel; find-anywhere cuMemcpyAtoA_v2");
  EXPECT_EQ(run(command, testing::stand_in_environment()).out, "wrapped\nnot wrapped\n");
}

TEST_F(PreloadAlone, StallsWorkWithoutAHarness) {
  auto variables = testing::stand_in_environment();
  variables["LD_PRELOAD"] = control.environment().at("LD_PRELOAD");
  const auto command = script_command("alloc x 4; stall 0 400; set x 1 a; query a; sync a");
  EXPECT_EQ(run_command(folder, command, variables).out, "pending\n");
}

TEST_F(PreloadAlone, TheCapAndPoisonWorkWithoutAHarness) {
  auto variables = testing::stand_in_environment();
  variables["LD_PRELOAD"] = control.environment().at("LD_PRELOAD");
  const auto command = script_command("cap 100; alloc x 64; print x; try alloc y 64");
  EXPECT_EQ(run_command(folder, command, variables).out, "abc\nout of memory\n");
}

TEST_F(PreloadAlone, KeepsAnExistingPreload) {
  setenv("LD_PRELOAD", "libm.so.6", 1);
  const std::string both = control.environment().at("LD_PRELOAD");
  unsetenv("LD_PRELOAD");
  EXPECT_THAT(both, ::testing::MatchesRegex("libm.so.6:/.+"));
}

}  // namespace
}  // namespace gpufuzz::preload
