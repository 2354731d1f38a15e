#include "harness/campaign/workbench.h"

#include <atomic>
#include <thread>

#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

TEST(Workbench, WhoeverWaitsLendsARunnerUntilTheTurnEnds) {
  Workbench bench;
  Sim first;
  Sim second;
  bench.assist(*second.runner);  // With no turn under way, this returns.
  std::atomic<bool> had_turn{false};
  std::jthread waiter;
  {
    const Workbench::Turn turn(bench, *first.runner);
    waiter = std::jthread([&] {
      const Workbench::Turn next(bench, *second.runner);
      had_turn = true;
    });
    ASSERT_TRUE(eventually([&] { return !bench.lent().empty(); }));
    EXPECT_THAT(bench.lent(), ElementsAre(second.runner.get()));
    EXPECT_FALSE(had_turn);
  }
  waiter.join();
  EXPECT_TRUE(had_turn);
  EXPECT_THAT(bench.lent(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace gpufuzz::testing
