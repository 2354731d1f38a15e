#include <cmath>

#include "program/validate.h"
#include "reference/compare.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// `y = <op>` over m = [[1, 2, 3], [4, 5, 6]], the indices k = [2, 0] and the lengths n = [2, 1].
std::vector<int64_t> on_matrix(const std::string& op) {
  return first_output(
             "m = input i32[2,3] values=[1,2,3,4,5,6]\nk = input i32[2] values=[2,0]\n"
             "n = input i64[2] values=[2,1]\nq = input i32[2,2] values=[10,20,30,-40]\ny = " +
             op + "\noutput y")
      .integers;
}

TEST(Reference, ARuntimeThatFlushesMayPickAnySubnormalNumberWhereTheyTie) {
  const std::string inputs = "x = input f32[2] values=[1e-45,-1e-40]\nz = reverse x\ny = ";
  for (const std::string op :
       {"sort x", "max x z", "min x z", "scan z with=max", "fold x with=max"}) {
    const Array expected = first_output(inputs + op + "\noutput y");
    for (const float picked : {1e-45F, -1e-40F}) {
      EXPECT_TRUE(accepts(expected, expected.size() - 1, {.real = picked})) << op;
    }
    EXPECT_FALSE(accepts(expected, expected.size() - 1, {.real = 2e-38})) << op;
  }
}

TEST(Reference, StructuralOpsGiveWhatTheManualSays) {
  EXPECT_THAT(on_matrix("transpose m axes=[1,0]"), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(on_matrix("broadcast k shape=[2,3] axes=[0]"), ElementsAre(2, 2, 2, 0, 0, 0));
  EXPECT_THAT(on_matrix("slice m axis=1 stop=3 step=2"), ElementsAre(1, 3, 4, 6));
  EXPECT_THAT(on_matrix("reverse m axis=0"), ElementsAre(4, 5, 6, 1, 2, 3));
  EXPECT_THAT(on_matrix("concat m q axis=1"), ElementsAre(1, 2, 3, 10, 20, 4, 5, 6, 30, -40));
  EXPECT_THAT(on_matrix("pad k before=1 after=2"), ElementsAre(0, 2, 0, 0, 0));
  EXPECT_THAT(on_matrix("iota i32[2,2] axis=0"), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(on_matrix("fold m axis=0"), ElementsAre(5, 7, 9));
  EXPECT_THAT(on_matrix("scan q axis=1 with=min"), ElementsAre(10, 10, 30, -40));
  EXPECT_THAT(on_matrix("fold_segments m n axis=1"), ElementsAre(3, 3, 9, 6));
  EXPECT_THAT(on_matrix("scan_segments m n axis=1"), ElementsAre(1, 3, 3, 4, 9, 6));
  EXPECT_THAT(on_matrix("gather m k axis=1"), ElementsAre(3, 1, 6, 4));
  EXPECT_THAT(on_matrix("scatter_add m k q axis=1"), ElementsAre(21, 2, 13, -36, 5, 36));
  EXPECT_THAT(on_matrix("stencil m axis=1 weights=[1,0,10]"), ElementsAre(20, 31, 2, 50, 64, 5));
  EXPECT_THAT(on_matrix("stencil k weights=[1,0,10] edge=clamp"), ElementsAre(2, 2));
  EXPECT_THAT(on_matrix("stencil k weights=[1,0,10] edge=wrap"), ElementsAre(0, 22));
  EXPECT_THAT(on_matrix("matmul q m"), ElementsAre(90, 120, 150, -130, -140, -150));
}

TEST(Reference, IntegersTruncateAndUnsignedOnesWrap) {
  const std::string signs = "a = input i32[2] values=[-7,7]\nb = input i32[2] values=[2,-2]\n";
  EXPECT_THAT(first_output(signs + "y = div a b\noutput y").integers, ElementsAre(-3, -3));
  EXPECT_THAT(first_output(signs + "y = rem a b\noutput y").integers, ElementsAre(-1, 1));
  EXPECT_THAT(first_output("a = fill u8[] 200\ny = add a a\noutput y").integers, ElementsAre(144));
  EXPECT_THAT(first_output("a = fill i64[] 4611686018427387903\ny = add a a\noutput y").integers,
              ElementsAre(9223372036854775806));
}

TEST(Reference, UndefinedBehaviourIsRefused) {
  for (const char* lines :
       {"a = fill i32[] 2147483647\ny = add a a", "a = fill i32[] 0\ny = div a a",
        "a = fill f32[] 300\ny = cast a to=u8", "a = fill i32[1] 1\ny = gather a a",
        "a = input i32[3] values=[2147483647,-1,1]\ny = fold a"}) {
    EXPECT_THROW(first_output(std::string(lines) + "\noutput y"), InvalidProgram) << lines;
  }
}

TEST(Oracle, ASumIsExactOnlyIfEveryOrderIs) {
  EXPECT_EQ(first_output("x = input f32[65536] seed=1\ny = fold x\noutput y").radius(0), 0);
  // From the left every partial sum is a float, but 2^24 + 1 is not.
  EXPECT_GT(first_output("x = input f32[3] values=[16777216,-16777216,1]\ny = fold x\noutput y")
                .radius(0),
            0);
  EXPECT_GT(first_output("a = fill f64[] 1\nb = fill f64[] 1e-30\ny = add a b\noutput y").radius(0),
            0);
}

TEST(Oracle, ACloseComparisonIsUndeterminedAndASelectCoversBothSides) {
  const std::string close =
      "a = fill f32[] 0.1\nb = mul a a\nc = lt b b\nlow = fill f32[] 1\nhigh = fill f32[] 3\n";
  EXPECT_EQ(undetermined_count(first_output(close + "output c")), 1);
  const Array either = first_output(close + "y = select c low high\noutput y");
  EXPECT_TRUE(accepts(either, 0, {.real = 1}));
  EXPECT_TRUE(accepts(either, 0, {.real = 3}));
  EXPECT_FALSE(accepts(either, 0, {.real = 9}));
}

TEST(Oracle, NansAreAlikeAsAreZerosAndNothingElseIs) {
  const Array array = first_output("x = input f32[3] values=[nan,0,inf]\ny = add x x\noutput y");
  EXPECT_TRUE(accepts(array, 0, {.real = -std::nan("7")}));
  EXPECT_TRUE(accepts(array, 1, {.real = -0.0}));
  EXPECT_TRUE(accepts(array, 2, {.real = INFINITY}));
  EXPECT_FALSE(accepts(array, 0, {.real = 0}));
  EXPECT_FALSE(accepts(array, 1, {.real = NAN}));
  EXPECT_FALSE(accepts(array, 2, {.real = 3e38}));
}

TEST(Oracle, TheDeclaredAccuracySetsTheRadius) {
  const auto radius = [](const std::string& lines, const Accuracy& accuracy) {
    return evaluate(case_of(lines + "\noutput y").program, accuracy)[0].array->radius(0);
  };
  const std::string exp = "x = fill f32[] 1\ny = exp x";
  EXPECT_NEAR(radius(exp, {{{Op::Exp, 8}}}) / radius(exp, {{{Op::Exp, 2}}}), 4, 0.01);
  const std::string subnormal = "x = fill f32[] 1e-40\ny = add x x";
  EXPECT_EQ(radius(subnormal, {}), 0);
  EXPECT_GE(radius(subnormal, {.flush_to_zero = true}), 2e-40);
  EXPECT_EQ(radius("y = fill f32[] nan", {.fast_math = true}), kUndetermined);
}

TEST(Oracle, AMismatchNamesItsFirstElementAndCountsTheRest) {
  const Expected expected = evaluate(case_of("y = iota u8[2,3] axis=1\noutput y").program, {});
  EXPECT_FALSE(compare_outputs(expected, Bytes{0, 1, 2, 0, 1, 2}));
  EXPECT_EQ(describe(*compare_outputs(expected, Bytes{0, 1, 2, 9, 1, 8})),
            "y[1,0] is 9, expected 0; 2 of 6 elements are wrong");
}

}  // namespace
}  // namespace gpufuzz::testing
