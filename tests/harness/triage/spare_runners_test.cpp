#include "harness/triage/spare_runners.h"

#include <atomic>
#include <thread>

#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

TEST(SpareRunners, WhoeverWaitsLendsARunnerUntilTheTurnEnds) {
  SpareRunners spares;
  Sim first;
  Sim second;
  spares.assist(*second.runner);  // With no turn under way, this returns.
  std::atomic<bool> had_turn{false};
  std::jthread waiter;
  {
    const SpareRunners::Turn turn(spares, *first.runner);
    waiter = std::jthread([&] {
      const SpareRunners::Turn next(spares, *second.runner);
      had_turn = true;
    });
    ASSERT_TRUE(eventually([&] { return !spares.lent().empty(); }));
    EXPECT_THAT(spares.lent(), ElementsAre(second.runner.get()));
    EXPECT_FALSE(had_turn);
  }
  waiter.join();
  EXPECT_TRUE(had_turn);
  EXPECT_THAT(spares.lent(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace gpufuzz::testing
