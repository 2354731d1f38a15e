#include <gmock/gmock.h>

#include "backends/preload/race_checker.h"
#include "program/files.h"
#include "reports/summary.h"
#include "tests/backends/preload/fixture.h"
#include "tests/support/cases.h"

namespace gpufuzz::exec {
namespace {

using ::testing::AllOf;
using testing::Finished;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::script_command;

const std::string kBuffers =
    "alloc x 8; alloc y 4; alloc z 4; pinned h 8; view x2 x 4; view h2 h 4;";

/// A script in which `wait` is all that orders the work before it and the work after it.
struct Hazard {
  const char* before;
  const char* wait;
  const char* after;
  const char* said;
};

// clang-format off
const std::vector<Hazard> kHazards{
    {"twice x y a", "record e a; wait b e", "twice z x b",
     "kernel scale::twice on stream 1 writes 4 B that kernel scale::twice on stream 2 reads"},
    {"record e a; set x 1 a", "record e a", "wait b e; set x 2 b", "a memset on stream 1 writes"},
    {"twice y x a", "sync a", "set x 1 b", "reads 4 B that a memset on stream 2 writes"},
    {"set x 1 a; record e a", "sync-event e", "twice y x 0", "on the default stream reads"},
    {"set x 1 a; record e a; nap 200", "query-event e", "twice y x b", "a memset"},
    {"set x 1 a; nap 200", "query a", "twice y x b", "a memset"},
    {"set x 1 a", "time a", "twice y x b", "a memset"},
    {"set x 1 a", "sync-all", "bump x b", "kernel bump on stream 2 atomically updates"},
    {"set x 1 blocking", "set z 0 0; record e 0; wait b e", "copy y x b", "a copy"},
    {"set x 1 a", "fetch z a", "twice y x b", "a memset"},
    {"alloc big 1000000; upload big", "sync 0", "twice y big a", "an upload on the default stream writes"},
    {"set x 1 a; write-value b z 0; sync b; write-value a z 1", "wait-value b z 1", "twice y x b",
     "a memset"},
    {"pooled p 4; sync 0; set p 1 a", "record e a; wait b e", "free-on p b", "that a free releases"},
    {"pooled p 4", "sync 0", "set p 1 a", "an allocation"},
    {"pooled p 4; sync 0; set p 1 a", "sync a", "free-at-once p", "that a free releases"},
    {"copy x h a", "sync a", "write h 1", "reads pinned memory that the host writes"},
    {"copy h x a", "sync a", "print h", "writes pinned memory that the host reads"},
    {"copy h x a; write h2 1; print h2", "sync a", "print h", "that the host reads"},
    {"copy x h a; record e a", "wait b e", "callback h b", "that the host writes"},
    {"context other; set x 1 c", "sync-all", "context primary; sync-all; twice y x a", "a memset"},
    {"twice y x a", "sync a", "set x 1 b; exit-at-once", "a memset"},
};

const std::vector<std::string> kHarmless{
    "twice y x a; twice z x b",
    "bump x a; bump x b",
    "upload x; twice y x a",
    "set x 1 a; set x2 1 b; twice y x a; twice z x2 b",
    "set x 1 blocking; twice y x 0; set x 2 blocking",
    "set x 1 a; destroy a; sync-all; set x 1 b",
    "alloc w 4; set w 1 a; free w; alloc w 4; set w 1 b",
    "copy x h a; print h; write h2 1; expect h2 1",
    "copy x h a; callback h a; copy y h a",
    "callback h a; copy y h a; sync a; expect y 9",
    ("write-value a z 0; sync a; set y 0 b; twice y x b; sync b; wait-value b z 1; twice y x b;"
     "set x 1 a; write-value a z 1"),
    "copy h x a; reset; alloc x 4; twice x x a",
};
// clang-format on

const std::string kRacyRounds =
    kBuffers + "twice y x b; sync-all;" +
    "set x 21 a; sync a; twice y x b; nap 20; set x 0 a; sync-all; print y;";

class Races : public testing::OnEachDriver {
 protected:
  void SetUp() override {
    OnEachDriver::SetUp();
    if (!find_companion("libgpufuzz-races.so")) {
      GTEST_SKIP() << "this was built without the race checker, for lack of nvcc or its headers";
    }
    if (GetParam() == "Gpu" && !IsSkipped()) {
      static const std::string refusal =
          check(script_command(kBuffers + "twice y x a"), {"--out", "probe"}).err;
      if (refusal.find(preload::kCannotAttach) != std::string::npos ||
          refusal.find("which is not here") != std::string::npos) {
        GTEST_SKIP() << refusal;
      }
    }
  }

  Finished check(const Names& command, Names flags = {}, Environment environment = {}) {
    flags.insert(flags.begin(), "races");
    flags.emplace_back("--");
    flags.insert(flags.end(), command.begin(), command.end());
    environment.merge(driver_environment());
    return run_gpufuzz(folder, flags, environment);
  }

  Finished gpufuzz(const Names& arguments) {
    return run_gpufuzz(folder, arguments, driver_environment());
  }
};
GPUFUZZ_ON_EACH_DRIVER(Races);

TEST_P(Races, EachMissingWaitIsFoundInOneRunAndNothingWithIt) {
  for (const auto& [before, wait, after, said] : kHazards) {
    const std::string with_wait = join(Names{kBuffers, before, wait, after, "sync-all"}, ";");
    SCOPED_TRACE(with_wait);
    const Finished faulty =
        check(script_command(join(Names{kBuffers, before, after, "sync-all"}, ";")));
    EXPECT_EQ(faulty.status, 1) << faulty.err;
    EXPECT_THAT(faulty.out, HasSubstr(said));
    const Finished correct = check(script_command(with_wait));
    EXPECT_EQ(correct.status, 0) << correct.out << correct.err;
    EXPECT_THAT(correct.out, Not(HasSubstr("host thread")));
  }
}

TEST_P(Races, NeighboursReadersAtomicsAndImplicitOrderAreNoRaces) {
  for (const std::string& script : kHarmless) {
    const Finished checked = check(script_command(kBuffers + script + "; sync-all"));
    EXPECT_EQ(checked.status, 0) << script << "\n" << checked.out << checked.err;
  }
}

TEST_P(Races, AFailedQueryOrdersNothingAndCheckingDoesNotWait) {
  const Finished checked = check(script_command(
      kBuffers +
      "twice y x b; linger 1 a; sync-all; linger 300 a; twice x y a; query a; twice z x b"));
  EXPECT_EQ(checked.status, 1);
  EXPECT_EQ(read_text_file(folder / "gpufuzz-out/command.stdout"), "pending\n");
  EXPECT_THAT(checked.out, HasSubstr("missed 2 times, linger"));
}

TEST_P(Races, AWaitOnAnotherThreadIsNotedAndIsNoFinding) {
  const Finished checked =
      check(script_command(kBuffers + "set x 1 a; on-ended-thread sync a; twice y x b; sync-all"));
  EXPECT_EQ(checked.status, 0);
  EXPECT_THAT(read_text_file(folder / "gpufuzz-out/across-threads.txt"), HasSubstr("a memset"));
}

TEST_P(Races, OnePairOfPlacesIsOneFindingWithBothStacksTheBlockAndATimeline) {
  const std::string round = "set x 1 a; twice y x b; sync-all;";
  EXPECT_EQ(check(script_command(kBuffers + round + round + round)).status, 1);
  const Summary summary = load_summary(folder / "gpufuzz-out");
  ASSERT_EQ(summary.findings.size(), 1);
  EXPECT_EQ(summary.findings[0].kind, Kind::Race);
  EXPECT_EQ(summary.findings[0].sightings, 3);
  for (const char* file : {"race-1.txt", "summary.md", "report.html"}) {
    EXPECT_THAT(read_text_file(folder / "gpufuzz-out/" + file),
                AllOf(HasSubstr("First: a memset on stream 1 writes (launch 0, cuMemsetD32Async)"),
                      HasSubstr("Then: kernel scale::twice on stream 2 reads (launch 0)"),
                      HasSubstr("cuda_script.cpp:"), HasSubstr("block of 8 B from cuMemAlloc"),
                      HasSubstr("Nothing makes stream 2 wait for stream 1"),
                      HasSubstr("What the program asked for")));
  }
}

TEST_P(Races, AProgramWithoutSourceLinesIsNamedOnlyByTheSymbolsThatItHas) {
  const auto report_after = [&](const std::string& stripping) {
    auto command = script_command(kBuffers + "set x 1 a; twice y x b; sync-all;");
    const std::string copy = folder / "program";
    EXPECT_EQ(
        run_captured({{"strip", stripping, "-o", copy, command[0]}}, "", std::chrono::minutes(1))
            .ending,
        Ending{});
    command[0] = copy;
    EXPECT_EQ(check(command, {"--out", "out" + stripping}).status, 1);
    return read_text_file(folder / ("out" + stripping + "/race-1.txt"));
  };
  EXPECT_THAT(report_after("--strip-debug"), HasSubstr("cuda_script::launch (program)"));
  EXPECT_THAT(report_after("--strip-all"),
              AllOf(HasSubstr("Then: kernel scale::twice"), Not(HasSubstr("(program)"))));
}

TEST_P(Races, PythonProgramsAreKnownByTheirLinesAndKeepTheirOwnFaultHandler) {
  const std::string script = folder.write("r\u00e9seau.py", R"(import ctypes as c, faulthandler, sys
cuda = c.CDLL("libcuda.so.1")
context, a, b, x, pinned = (c.c_void_p() for _ in range(5))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(c.byref(a), 1)
cuda.cuStreamCreate(c.byref(b), 1)
cuda.cuMemAlloc_v2(c.byref(x), c.c_size_t(4))
cuda.cuMemHostAlloc(c.byref(pinned), c.c_size_t(4), 0)
def step():
    cuda.cuMemcpyAsync(x, pinned, c.c_size_t(4), a)
    cuda.cuMemsetD32Async(x, 1, c.c_size_t(1), b)
    c.memset(pinned, 0, 4)
    cuda.cuCtxSynchronize()
for _ in range(3):
    step()
    faulthandler.enable()
if len(sys.argv) > 1:
    c.memset(8, 0, 1)
)");
  EXPECT_THAT(
      check({"python3", script}).out,
      AllOf(HasSubstr("(r\u00e9seau.py:12 and r\u00e9seau.py:13)"),
            HasSubstr("(r\u00e9seau.py:12 and r\u00e9seau.py:14)"), HasSubstr("seen 3 times"),
            HasSubstr("line 14 in step\n      c.memset(pinned, 0, 4)"), HasSubstr("2 new races")));
  EXPECT_THAT(check({"python3", script, "crash"}, {"--out", "crashed"}).out,
              HasSubstr("signal 11"));
  EXPECT_THAT(read_text_file(folder / "crashed/command.stderr"), HasSubstr("line 20 in <module>"));
}

TEST_P(Races, ConfirmingStallsOneLaunchAndShowsTheWrongOutput) {
  const Finished checked = check(script_command(kRacyRounds), {"--confirm"});
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.out, HasSubstr("Confirmed after 3 further runs, with 'stall 500ms process 0 "
                                     "stream 1 launch 1 until-blocked'"));
  EXPECT_EQ(gpufuzz({"replay", "gpufuzz-out/race-1.confirmed.schedule", "--runs", "1"}).status, 1);
  EXPECT_THAT(
      check(script_command(kBuffers + "set x 1 a; set x 1 b; sync-all; print x"), {"--confirm"})
          .out,
      HasSubstr("Not confirmed: the output stayed the same"));
}

TEST_P(Races, KnownRacesAreGreenAndHideNoOther) {
  const std::string two = kBuffers + "set x 1 a; twice y x b; sync-all; bump x a; copy y x b;";
  ASSERT_EQ(check(script_command(two)).status, 1);
  const Summary first = load_summary(folder / "gpufuzz-out");
  ASSERT_EQ(first.findings.size(), 2);
  std::filesystem::create_directory(folder / "known");
  const Names known{"--corpus", "known"};
  EXPECT_EQ(gpufuzz({"corpus", "add", first.findings[0].id, "--corpus", "known"}).status, 0);
  EXPECT_THAT(check(script_command(two), known).out, HasSubstr("1 new race;"));
  EXPECT_EQ(gpufuzz({"corpus", "add", first.findings[1].id, "--corpus", "known"}).status, 0);
  EXPECT_EQ(check(script_command(two + "sync-all"), known).status, 0);

  const Finished replayed = gpufuzz({"replay", "known"});
  EXPECT_EQ(replayed.status, 0);
  EXPECT_THAT(replayed.out, HasSubstr("2 cases replayed: 0 new failures, 0 passed unexpectedly"));
  EXPECT_EQ(gpufuzz({"replay", "gpufuzz-out/race-2.schedule"}).status, 1);
}

TEST_P(Races, ExecAimsItsFirstStallAtAPredictedRace) {
  Names command = script_command(kRacyRounds + "time a");
  command.insert(command.begin(), {"exec", "--interesting", "--"});
  EXPECT_THAT(gpufuzz(command).out, Not(HasSubstr("predicted")));
  command.erase(command.begin() + 1);
  EXPECT_THAT(gpufuzz(command).out,
              AllOf(HasSubstr("predicted: kernel scale::twice"),
                    HasSubstr("run 1: mismatch (took effect: stall 1)"), HasSubstr("autotuner")));
}

TEST_P(Races, AFailingOrCrashingCommandIsNotGreen) {
  const Finished crashed = check(script_command(kBuffers + "copy x h a; write-to-code"));
  EXPECT_EQ(crashed.status, 2);
  EXPECT_THAT(crashed.err, HasSubstr("signal 11"));
  EXPECT_EQ(check(script_command(kBuffers)).status, 3);
  EXPECT_EQ(check({"true"}).status, 3);
}

TEST_P(Races, TheHostCanBeLeftOutAndALongProgramCanBeStopped) {
  const Names command = script_command(kBuffers + "copy x h a; write h 1; nap 60000");
  EXPECT_EQ(check(command, {"--time", "4s"}).status, 1);
  const Finished without = check(command, {"--time", "4s", "--no-host-accesses"});
  EXPECT_EQ(without.status, 0) << without.err;
  EXPECT_THAT(without.out, HasSubstr("was stopped"));
}

TEST_P(Races, WithoutAWorkingSanitizerTheStatusIs3WithTheRemedy) {
  const Names command = script_command(kBuffers + "twice y x a; sync a");
  testing::expect_refusal(check(command, {}, {{"GPUFUZZ_SANITIZER", "absent.so"}}), 3,
                          "set it to NVIDIA's libsanitizer-public.so");
  testing::expect_refusal(
      check(command, {}, {{"GPUFUZZ_SANITIZER", folder.write("broken.so", "no library")}}), 3,
      "did not load");
  EXPECT_THAT(run_gpufuzz(folder, {"doctor"},
                          {{"GPUFUZZ_SANITIZER", "absent.so"}, {"GPUFUZZ_PYTHON", "false"}})
                  .out,
              HasSubstr("missing  the race checker"));
  if (GetParam() == "StandIn") {
    for (const char* how : {"refuse", "stay-silent"}) {
      testing::expect_refusal(check(command, {}, {{"STAND_IN_SANITIZER", how}}), 3, "gVisor");
    }
    testing::expect_refusal(check(command, {}, {{"STAND_IN_SANITIZER", "fail-to-patch"}}), 3,
                            "none of its kernels");
  }
}

TEST_P(Races, GraphsAreCheckedNodeByNode) {
  if (GetParam() == "StandIn") {
    GTEST_SKIP() << "the stand-in does not capture across streams";
  }
  const auto status_of = [&](const std::string& captured, const std::string& after) {
    return check(script_command(kBuffers + "set z 0 a; set z 0 a; sync a; record e b; capture a;" +
                                captured + "; end-capture a; graph a;" + after + "; sync-all"))
        .status;
  };
  const std::string join = "; record f b; wait a f";
  EXPECT_EQ(status_of("record e a; wait b e; twice x y a; twice z x b" + join, ""), 1);
  EXPECT_EQ(status_of("record e a; wait b e; set x 1 a; copy z x b" + join, ""), 1);
  EXPECT_EQ(status_of("twice x y a; record e a; wait b e; twice z x b" + join, "graph a"), 0);
  EXPECT_EQ(status_of("record e a; wait b e; set x 1 a; twice x2 y b" + join, ""), 0);
  EXPECT_EQ(status_of("twice x y a", "set y 1 c"), 1);
  EXPECT_EQ(status_of("twice x y a", "set z 1 c"), 0);
  // Each kernel's accesses are its own, though the driver puts several on one inner stream.
  const std::string fork = "twice x y a; record e a; wait b e; bump z a; bump z a; twice x2 x b";
  EXPECT_EQ(status_of(fork + join, "graph a"), 0);
  EXPECT_THAT(check(script_command(kBuffers + "capture a; bump x a; twice z y a; end-capture a;"
                                              "graph a; sync a; graph a; set x 1 b; sync-all"))
                  .out,
              AllOf(HasSubstr("kernel bump in a graph"), HasSubstr("0 kernels not fully seen")));
}

TEST_P(Races, EachKindOfInstructionIsSeenToTheByte) {
  if (GetParam() == "StandIn") {
    GTEST_SKIP() << "the stand-in runs no real kernels";
  }
  const std::string program = companion_file("gpufuzz-race-kernels");
  if (run_command(folder, {program, "bulk-load", "outside"}).status == 77) {
    GTEST_SKIP() << "these kernels need sm_90";
  }
  for (const char* form :
       {"dense", "strided", "vectors", "bytes", "atomic", "pitched-copy", "pitched-memset",
        "async-copy", "bulk-load", "bulk-store", "tensor-load", "im2col-load"}) {
    const Finished inside = check({program, form, "inside"});
    EXPECT_EQ(inside.status, 1) << form << "\n" << inside.out << inside.err;
    const Finished outside = check({program, form, "outside"});
    EXPECT_EQ(outside.status, 0) << form << "\n" << outside.out << outside.err;
    EXPECT_THAT(outside.out, HasSubstr("0 kernels not fully seen")) << form;
  }
  EXPECT_THAT(check({program, "tensor-store", "outside"}).out,
              HasSubstr("copy_bulk: its stores through a tensor map"));
}

}  // namespace
}  // namespace gpufuzz::exec
