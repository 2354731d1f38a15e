#include "harness/reduce/schedule_candidates.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "harness/reduce/reducer.h"
#include "harness/run/command_subject.h"
#include "harness/search/schedule_strategy.h"
#include "program/random.h"

namespace gpufuzz::exec {
namespace {

Action hold_at(uint64_t launch) {
  return StallRule{.microseconds = 1000, .stream = 1, .launch = launch};
}

bool holds(const Actions& actions, uint64_t launch) {
  return std::ranges::count(actions, hold_at(launch)) != 0;
}

/// A reducer of `count` stalls, on a command whose verdicts are made up.
struct ScheduleRig {
  ScheduleRig(uint64_t count, const Tally& tally, const std::function<bool(const Actions&)>& fails)
      : candidates([fails](const Actions& actions) {
          return [fails, actions](const Attempt&) {
            return Verdict{.kind = fails(actions) ? std::optional(Kind::Error) : std::nullopt,
                           .command = std::make_shared<const Run>()};
          };
        }),
        reducer(stalls(count), tally, candidates, tester) {}

  static Actions stalls(uint64_t count) {
    Actions actions;
    for (uint64_t launch = 0; launch < count; ++launch) {
      actions.push_back(hold_at(launch));
    }
    return actions;
  }

  CommandSubject subject{{}};
  Tester tester{subject, {Kind::Error}};
  ScheduleCandidates candidates;
  Reducer<Actions> reducer;
};

TEST(Shrink, FindsTwoNeededHoldsAmongAThousandInFewRuns) {
  int runs = 0;
  ScheduleRig rig(1000, {1, 1}, [&](const Actions& it) {
    ++runs;
    return holds(it, 123) && holds(it, 877);
  });
  rig.reducer.shrink();
  EXPECT_EQ(rig.reducer.best(), (Actions{hold_at(123), hold_at(877)}));
  EXPECT_LE(runs, 60);
}

TEST(Shrink, PatienceCopesWithAFailureThatShowsHalfTheTime) {
  Random random(1);
  ScheduleRig rig(64, {1, 2},
                  [&](const Actions& it) { return holds(it, 9) && random.chance(0.5); });
  rig.reducer.shrink();
  EXPECT_EQ(rig.reducer.best(), Actions{hold_at(9)});
}

TEST(Shrink, AStricterStandardKeepsTheReliableHold) {
  int runs = 0;
  const auto fails = [&](const Actions& it) { return holds(it, 1) || ++runs % 2 == 1; };
  ScheduleRig quick(2, {1, 1}, fails);
  quick.reducer.shrink();
  EXPECT_EQ(quick.reducer.best(), Actions{hold_at(0)});
  runs = 0;
  EXPECT_EQ(ScheduleRig(2, {1, 1}, fails).reducer.reduce().candidate, Actions{hold_at(1)});
}

TEST(Shrink, AFindingIsExplainedByARunThatGotAsFarAsItsStall) {
  // The runs are measured in two halves, and only one run of them all reaches the stall.
  for (const int reaching : {0, 3, 8}) {
    int runs = 0;
    const Experiment experiment = [&](const Attempt&) {
      exec::Run run;
      if (runs++ == reaching) {
        run.counts.stalls = 1;
      }
      return Verdict{.kind = Kind::Error,
                     .stress = stress_in(run),
                     .command = std::make_shared<const exec::Run>(run)};
    };
    CommandSubject subject{{}};
    const Tally measured = Tester(subject, {Kind::Error}).measure(experiment);
    EXPECT_EQ(measured.fails, 10);
    EXPECT_EQ(measured.failure.command->counts.stalls, 1) << reaching;
  }
}

TEST(Strategy, KeepsEachOfAFewStreamsLateInTurn) {
  const preload::RunCounts calm{.launches = 100, .streams_used = 0b1101};
  const auto late_stream = [&](int index) {
    return std::get<StallRule>(propose(index, {Stress::Stall}, calm).at(0)).stream;
  };
  EXPECT_EQ(late_stream(0), 0);
  EXPECT_EQ(late_stream(1), 2);
  EXPECT_EQ(late_stream(2), 3);
}

TEST(Rates, AHighRateCountsOnlyWhereLuckCannotExplainIt) {
  EXPECT_TRUE(is_clearly_above({10, 10}, {3, 10}));   // p = 286 / 184756
  EXPECT_FALSE(is_clearly_above({10, 10}, {5, 10}));  // p = 3003 / 184756
  EXPECT_FALSE(is_clearly_above({0, 10}, {1, 10}));
}

}  // namespace
}  // namespace gpufuzz::exec
