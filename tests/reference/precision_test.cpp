#include <fmt/format.h>

#include <cmath>

#include "harness/run/trial.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

Array output_under(const std::string& lines, const Accuracy& accuracy) {
  return *evaluate(case_of(lines + "\noutput y").program, accuracy).front().array;
}

TEST(FiniteMath, LeavesOnlyNanAndTheInfinitiesOpen) {
  const std::string lines = "x = input f64[3] values=[nan,inf,0.5]\ny = exp x";
  const Array y = output_under(lines, {.finite_math = true});
  EXPECT_EQ(y.radius(0), kUndetermined);
  EXPECT_EQ(y.radius(1), kUndetermined);
  EXPECT_EQ(y.radius(2), output_under(lines, {}).radius(2));
  EXPECT_FALSE(accepts(output_under(lines, {}), 0, {.real = 1}));
}

TEST(Halves, TheRadiusCoversARoundedAndAKeptIntermediate) {
  const Array y =
      output_under("a = fill f16[] 2048\nb = fill f16[] 1\nc = add a b\ny = sub c a", {});
  EXPECT_TRUE(accepts(y, 0, {.real = 0}));
  EXPECT_TRUE(accepts(y, 0, {.real = 1}));
  EXPECT_FALSE(accepts(y, 0, {.real = 3}));
}

TEST(Halves, AnInexactDivisionMayMultiplyByARoundedReciprocal) {
  const std::string lines = "a = fill f16[] 29\nb = fill f16[] 7\ny = div a b";
  const Number product = Number::of(DType::F16, 29 * nearest_real(1.0 / 7, DType::F16));
  EXPECT_TRUE(accepts(output_under(lines, {.ulps = {{Op::Div, 2.5}}}), 0, product));
  EXPECT_FALSE(accepts(output_under(lines, {}), 0, product));
}

TEST(Halves, ASumIsRoundedOnceOnlyWhereTheBackendSaysSo) {
  const std::string sum = "x = fill bf16[100] 3\ny = fold x";
  EXPECT_GT(output_under(sum, {}).radius(0), 100);
  EXPECT_EQ(output_under(sum, {.wide_sums = {Op::Fold}}).radius(0), 0);
  const std::string composite = "x = fill bf16[100] 3\ny = nan_sum x axes=[0]";
  EXPECT_GT(output_under(composite, {.wide_sums = {Op::Fold}}).radius(0), 100);
  EXPECT_EQ(output_under(composite, {.wide_sums = {parse_named<Op>("nan_sum")}}).radius(0), 0);
}

TEST(Halves, EachProductOfAWideSumIsRoundedOnlyWhereTheBackendSaysSo) {
  // The products 1025 * 3 and -1024 * 3 add up to 3, but the first is no f16.
  for (const std::string call :
       {"b = fill f16[1,2,1] 3\ny = matmul a b", "b = fill f16[1,1,2] 3\ny = row_products a b"}) {
    const std::string lines = "a = input f16[1,1,2] values=[1025,-1024]\n" + call;
    EXPECT_FALSE(accepts(output_under(lines, {.wide_sums = Ops::all()}), 0, {.real = 4}));
    const Array y = output_under(lines, {.wide_sums = Ops::all(), .rounded_products = true});
    EXPECT_TRUE(accepts(y, 0, {.real = 3}));
    EXPECT_TRUE(accepts(y, 0, {.real = 4}));
    EXPECT_FALSE(accepts(y, 0, {.real = 8}));
  }
}

TEST(Halves, ABackwardPassMayRoundEachProductOfAWideSum) {
  // The products 1025 * 3 and -1024 * 3 add up to 3, but the first is no f16.
  const Array y = output_under(
      "a = input f16[2,1] values=[1025,-1024]\nb = input f16[1,1] values=[1]\nm = matmul a b\n"
      "w = fill f16[2,1] 3\np = mul m w\ns = sum p axes=[0,1]\ny = gradient s b",
      {.wide_sums = Ops::all()});
  EXPECT_TRUE(accepts(y, 0, {.real = 3}));
  EXPECT_TRUE(accepts(y, 0, {.real = 4}));
  EXPECT_FALSE(accepts(y, 0, {.real = 8}));
}

TEST(Halves, AttentionMayLoseAWeightThatUnderflows) {
  // The second key's weight is e^-17.5, which is less than half of the smallest f16.
  const Array y = output_under(
      "q = fill f16[1,1,1,1] 1\nk = input f16[1,1,2,1] values=[0,-17.5]\n"
      "v = input f16[1,1,2,1] values=[1,1]\na = attention q k v\nw = fill f16[1,1,1,1] 1000\n"
      "b = mul a w\nc = reshape b shape=[]\ny = gradient c v",
      {});
  EXPECT_TRUE(accepts(y, 1, {.real = 0}));
  EXPECT_FALSE(accepts(y, 1, {.real = 0.001}));
}

TEST(Oracle, AnElementIsUndeterminedRelativeToItsTypeAndScale) {
  const auto is_undetermined_at = [](DType dtype, Ball ball, double neighbours) {
    Array array({dtype, {3}});
    array.reals = {neighbours, neighbours, 0};
    array.set(2, ball);
    return undetermined_count(array) == 1;
  };
  for (const DType dtype : kFloats.values()) {
    EXPECT_TRUE(is_undetermined_at(dtype, {0.001, 0.1}, 1)) << name_of(dtype);
    EXPECT_FALSE(is_undetermined_at(dtype, {1, 0.1}, 1)) << name_of(dtype);
  }
  EXPECT_FALSE(is_undetermined_at(DType::F32, {0.001, 0.1}, 1e4));
  EXPECT_FALSE(is_undetermined_at(DType::F16, {0, 0.01}, 1));
  EXPECT_TRUE(is_undetermined_at(DType::F32, {0, 0.01}, 1));
  EXPECT_FALSE(is_undetermined_at(DType::F32, {0, 1e-6}, 0));
}

TEST(Oracle, AnyTiedIndexPassesAndNoOther) {
  const Array y = output_under("x = input i32[2,3] values=[7,2,7,1,5,3]\ny = argmax x axis=1", {});
  EXPECT_TRUE(accepts(y, 0, {0}));
  EXPECT_TRUE(accepts(y, 0, {2}));
  EXPECT_FALSE(accepts(y, 0, {1}));
  EXPECT_FALSE(accepts(y, 1, {2}));
  EXPECT_EQ(undetermined_count(y), 0);
  const std::string read = "x = input i32[2] values=[7,7]\ni = flat_argmin x\ny = add i i";
  EXPECT_EQ(undetermined_count(output_under(read, {})), 1);
}

TEST(Oracle, TheIndexOfAnInexactWinnerIsDetermined) {
  const Array y = output_under("x = input f32[3] values=[1,3,2]\ne = exp x\ny = flat_argmax e", {});
  EXPECT_TRUE(accepts(y, 0, {1}));
  EXPECT_FALSE(accepts(y, 0, {2}));
}

TEST(Oracle, AHugeFloatArrayIsProbedAndFolded) {
  const std::string huge =
      "z = fill f16[4294967299] 0\nu = input f16[2] values=[1.5,4]\nx = update z u "
      "start=4294967296\n";
  EXPECT_THAT(output_under(huge + "y = fold x", {}).reals, ElementsAre(5.5));
  EXPECT_THAT(output_under(huge + "y = fold x with=max", {}).reals, ElementsAre(4));
  EXPECT_THAT(
      output_under(huge + "s = scan x\ny = slice s start=4294967295 stop=4294967299", {}).reals,
      ElementsAre(0, 1.5, 5.5, 5.5));
  EXPECT_THROW(output_under("x = fill f32[4294967299] 1\ny = fold x", {}), InvalidProgram);
}

/// Each step doubles an error, so that after 40 of them nothing is known.
class DeepProgram : public ::testing::Test {
 protected:
  static Trial trial_on(bool op_by_op) {
    std::string lines = "v0 = input f32[8] seed=1 range=-1..1 step=0\n";
    for (int i = 0; i < 40; ++i) {
      lines += fmt::format("d{0} = add v{0} v{0}\nv{1} = sin d{0}\n", i, i + 1);
    }
    Capabilities backend = every_capability();
    backend.op_by_op = op_by_op;
    return {case_of(lines + "output v40"), backend};
  }

  /// The outputs in f32, with an error added to each element of one of them.
  static Bytes run(const Trial& trial, const Name& spoilt, float error) {
    std::map<Name, std::vector<float>> values;
    for (const double value :
         first_output("x = input f32[8] seed=1 range=-1..1 step=0\noutput x").reals) {
      values["v0"].push_back(static_cast<float>(value));
    }
    for_each<Compute>(trial.program().statements, [&](const Compute& compute) {
      for (const float x : values.at(compute.operands[0])) {
        values[compute.name].push_back((compute.op == Op::Add ? x + x : std::sin(x)) +
                                       (compute.name == spoilt ? error : 0));
      }
    });
    Bytes bytes;
    for (const Value& output : outputs_of(trial.program())) {
      for (const float value : values.at(output.name)) {
        bytes.resize(bytes.size() + sizeof value);
        store_element({.real = value}, DType::F32, &bytes[bytes.size() - sizeof value]);
      }
    }
    return bytes;
  }
};

TEST_F(DeepProgram, IsBlindAsAWhole) {
  const Trial trial = trial_on(false);
  EXPECT_EQ(undetermined_share(trial.sharpest()), 1);
  EXPECT_FALSE(trial.compare(0, run(trial, "v35", 0.1F)));
}

TEST_F(DeepProgram, IsSharpOpByOpAndNamesTheWrongOp) {
  const Trial trial = trial_on(true);
  EXPECT_EQ(undetermined_share(trial.sharpest()), 0);
  EXPECT_FALSE(trial.compare(0, run(trial, "", 0)));
  EXPECT_EQ(trial.compare(0, run(trial, "v35", 1e-5F)).value().expected.name, "v35");
}

}  // namespace
}  // namespace gpufuzz::testing
