#include "harness/triage/spare_runners.h"

#include <atomic>
#include <thread>

#include "tests/support/cases.h"
#include "tests/support/running.h"

namespace gpufuzz::testing {
namespace {

TEST(SpareRunners, AHelperLendsItsRunnerUntilTheTurnEnds) {
  SpareRunners spares;
  Sim second;
  spares.assist(*second.runner);  // With no turn under way, this returns.
  std::atomic<bool> had_turn{false};
  std::jthread helper;
  {
    const SpareRunners::Turn turn(spares);
    EXPECT_FALSE(SpareRunners::Turn(spares));
    helper = std::jthread([&] {
      spares.assist(*second.runner);
      had_turn = static_cast<bool>(SpareRunners::Turn(spares));
    });
    ASSERT_TRUE(eventually([&] { return !spares.lent().empty(); }));
    Sim third;
    spares.assist(*third.runner, 1);  // There are enough helpers, so this returns too.
    EXPECT_THAT(spares.lent(), ElementsAre(second.runner.get()));
    EXPECT_FALSE(had_turn);
  }
  helper.join();
  EXPECT_TRUE(had_turn);
  EXPECT_THAT(spares.lent(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace gpufuzz::testing
