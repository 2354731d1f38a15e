#include "harness/exec/shrink.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "harness/exec/strategy.h"
#include "harness/exec/subject.h"
#include "program/random.h"

namespace gpufuzz::exec {
namespace {

Action hold_at(uint64_t launch) {
  return StallRule{.microseconds = 1000, .stream = 1, .launch = launch};
}

Failure with_holds(uint64_t count) {
  Failure failure;
  for (uint64_t launch = 0; launch < count; ++launch) {
    failure.actions.push_back(hold_at(launch));
  }
  return failure;
}

bool holds(const Actions& actions, uint64_t launch) {
  return std::ranges::count(actions, hold_at(launch)) != 0;
}

std::optional<Run> failing_if(bool fails) { return fails ? std::optional(Run{}) : std::nullopt; }

TEST(Shrink, FindsTwoNeededHoldsAmongAThousandInFewRuns) {
  Failure failure = with_holds(1000);
  int runs = 0;
  const auto trial = [&](const Actions& it) {
    ++runs;
    return failing_if(holds(it, 123) && holds(it, 877));
  };
  shrink(failure, trial, {});
  EXPECT_EQ(failure.actions, (Actions{hold_at(123), hold_at(877)}));
  EXPECT_LE(runs, 60);
}

TEST(Shrink, PatienceCopesWithAFailureThatShowsHalfTheTime) {
  Failure failure = with_holds(64);
  Random random(1);
  shrink(failure, [&](const Actions& it) { return failing_if(holds(it, 9) && random.chance(0.5)); },
         {1, 6});
  EXPECT_EQ(failure.actions, Actions{hold_at(9)});
}

TEST(Shrink, AStricterStandardKeepsTheReliableHold) {
  const auto reduced = [](Standard standard) {
    Failure failure = with_holds(2);
    int runs = 0;
    shrink(
        failure, [&](const Actions& it) { return failing_if(holds(it, 1) || ++runs % 2 == 1); },
        standard);
    return failure.actions;
  };
  EXPECT_EQ(reduced({1, 1}), Actions{hold_at(0)});
  EXPECT_EQ(reduced({3, 1}), Actions{hold_at(1)});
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
