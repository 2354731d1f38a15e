#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

Ball regrouped(const std::string& lines, bool reassociates = true) {
  return evaluate(case_of(lines).program, {.reassociates = reassociates})[0].array->ball(0);
}

constexpr const char* kCancelling =
    "a = input f32[1] values=[4096.5]\nb = input f32[1] values=[4096]\n"
    "c = input f32[1] values=[0.0001220703125]\nd = sub a b\n";

TEST(Regrouping, CoversASumThatIsExactOnlyInTheOrderOfTheText) {
  const std::string lines = std::string(kCancelling) + "e = reverse d\nf = add e c\noutput f";
  const float other_order = (4096.5F + 0x1p-13F) - 4096.0F;
  const Ball ball = regrouped(lines);
  ASSERT_NE(other_order, ball.value);
  EXPECT_LE(std::abs(other_order - ball.value), ball.radius);
  EXPECT_LT(ball.radius, 0.002);
  EXPECT_EQ(regrouped(lines, false).radius, 0);
}

TEST(Regrouping, LeavesExactWhatIsExactInEveryOrder) {
  EXPECT_EQ(regrouped(std::string(kCancelling) + "e = add d a\nf = mul e b\noutput f").radius, 0);
}

TEST(Regrouping, CoversATermThatIsMovedIntoAScatter) {
  const Ball ball = regrouped(
      std::string(kCancelling) +
      "k = input i32[1] values=[0]\nm = neg b\ne = scatter_add a k m\nf = add e c\noutput f");
  EXPECT_LE(std::abs(((4096.5F + 0x1p-13F) - 4096.0F) - ball.value), ball.radius);
}

TEST(Regrouping, EndsAtAnOpThatIsNoArithmetic) {
  EXPECT_EQ(regrouped(std::string(kCancelling) + "e = max d c\nf = add e c\noutput f").radius, 0);
}

}  // namespace
}  // namespace gpufuzz::testing
