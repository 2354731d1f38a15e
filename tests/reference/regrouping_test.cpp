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

TEST(Regrouping, CoversAFactorThatIsTakenOutOfExactProducts) {
  const std::string inputs =
      "x = input f32[2000] seed=1 range=-2..2 step=0\n"
      "c = input f32[2000] seed=1 range=3..3\n";
  for (const std::string lines :
       {"y = stencil x weights=[3,3,0] edge=wrap\n",
        "r = stencil x weights=[1,0,0] edge=wrap\np = mul x c\ns = neg r\nq = mul s c\n"
        "y = sub p q\n"}) {
    const Program program = case_of(inputs + lines + "output x\noutput y").program;
    for (const bool reassociates : {true, false}) {
      const Expected outputs = evaluate(program, {.reassociates = reassociates});
      const std::span x = outputs[0].array->reals;
      int outside = 0;
      for (size_t i = 1; i < x.size(); ++i) {
        const float factored = 3 * (static_cast<float>(x[i - 1]) + static_cast<float>(x[i]));
        const Ball ball = outputs[1].array->ball(static_cast<int64_t>(i));
        outside += std::abs(factored - ball.value) > ball.radius ? 1 : 0;
      }
      EXPECT_EQ(outside == 0, reassociates) << lines << outside;
    }
  }
}

TEST(Regrouping, EndsAtAnOpThatIsNoArithmetic) {
  EXPECT_EQ(regrouped(std::string(kCancelling) + "e = max d c\nf = add e c\noutput f").radius, 0);
}

}  // namespace
}  // namespace gpufuzz::testing
