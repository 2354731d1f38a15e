#include "reference/ball.h"

#include <limits>

namespace gpufuzz {
namespace {

/// CUDA's hardware log, sin and cos are off by up to 2^-21.2, absolutely, for small operands.
constexpr double kFastAbsoluteError = 0x1p-21;

double fast_error(double scale, const Rounding& rounding) {
  return rounding.fast_math ? kFastAbsoluteError * (1 + std::abs(scale)) : 0;
}

/// Whether `left * right` is exactly `product`.
bool multiplies_to(double left, double right, double product) {
  return std::isnormal(product) && left * right == product &&
         significant_bits(left) + significant_bits(right) <= 53;
}

/// For a function whose slope is at most 1, and whose values lie in [-1, 1].
Ball gentle(double result, Ball operand, const Rounding& rounding) {
  if (!is_finite(operand)) {
    return beyond_finite(result, operand);
  }
  return rounding.round(result,
                        std::min(2.0, operand.radius + fast_error(operand.value, rounding)));
}

}  // namespace

Rounding::Rounding(DType dtype, Op op, const Accuracy& accuracy)
    : fast_math(accuracy.fast_math), ignores_nonfinite(accuracy.ignores_nonfinite()) {
  using Double = std::numeric_limits<double>;
  const DType real = is_float(dtype) ? dtype : DType::F64;  // Some rules serve integers too.
  const FloatFormat stored(real);
  const FloatFormat computed(traits_of(real).computed_in);
  const double steps = op == Op::Mul || op == Op::Div || op == Op::Sub ? accuracy.steps : 1;
  const double ulps = steps * accuracy.ulps_of(op);
  const double absolute = accuracy.absolute_of(op, dtype);
  correctly_rounded = ulps <= 0.5 && absolute == 0;
  precision = stored.precision;
  largest = stored.max;
  smallest = std::max(stored.denorm_min, accuracy.flush_to_zero ? computed.min : 0);
  normal = stored.min;
  subnormal_shift = 0x1p52 * stored.denorm_min;
  lost_bits = (uint64_t{1} << (Double::digits - precision)) - 1;
  // Our own error is that of the C library's double functions.
  const double own_ulps = Accuracy{}.ulps_of(op);
  // The declared error arises in f32, and storing a half then rounds once more. A division that is
  // not correctly rounded may multiply by a reciprocal, which is stored too.
  const double stores = op == Op::Div && accuracy.ulps_of(op) > 0.5 ? 2 : 1;
  const double storing = is_half(dtype) ? steps * stores * stored.epsilon / 2 : 0;
  relative = (ulps * computed.epsilon + own_ulps * Double::epsilon()) * (1 + storing) + storing;
  // The smallest normal double bounds every subnormal error, and keeps radii out of the slow
  // subnormal range of the processor.
  underflow = std::max(smallest, Double::min()) * (1 + ulps) + absolute * (1 + storing);
}

Ball ball_divide(Ball left, Ball right, const Rounding& rounding) {
  const double quotient = left.value / right.value;
  // The two zeros are alike to the oracle, so the sign of 1 / 0 is unknown.
  if (std::abs(right.value) <= right.radius) {
    return kUnknownBall;
  }
  if (!is_finite(left) || !is_finite(right)) {
    return beyond_finite(quotient, left, right);
  }
  if (left.value == 0 && left.radius == 0) {
    return {};
  }
  if (left.radius + right.radius == 0 && rounding.correctly_rounded && rounding.holds(quotient) &&
      multiplies_to(quotient, right.value, left.value)) {
    return {quotient, 0};
  }
  return rounding.round(quotient, (left.radius + std::abs(quotient) * right.radius) /
                                      (std::abs(right.value) - right.radius));
}

Ball ball_hull(Ball left, Ball right) {
  if (left.value == right.value) {
    return {left.value, std::max(left.radius, right.radius)};
  }
  const double radius =
      std::max(left.radius, std::abs(left.value - right.value) + right.radius) * kRadiusSlack;
  return is_finite(left) && is_finite(right) && std::isfinite(radius) ? Ball{left.value, radius}
                                                                      : kUnknownBall;
}

double lower_end(Ball ball) {
  return ball.radius == 0 ? ball.value : std::nextafter(ball.value - ball.radius, -kUndetermined);
}

double upper_end(Ball ball) { return -lower_end({-ball.value, ball.radius}); }

Ball ball_floor(Ball operand, const Rounding& /*rounding*/) {
  if (!is_finite(operand)) {
    return beyond_finite(operand.value, operand);
  }
  const double low = std::floor(lower_end(operand));
  return ball_hull({low, 0}, {operand.radius == 0 ? low : std::floor(upper_end(operand)), 0});
}

Ball ball_sqrt(Ball operand, const Rounding& rounding) {
  const double root = std::sqrt(operand.value);
  if (!is_finite(operand) || operand.value <= operand.radius) {
    return rounding.ignores_nonfinite ? kUnknownBall : beyond_finite(root, operand);
  }
  if (operand.radius == 0 && rounding.correctly_rounded && rounding.holds(root) &&
      multiplies_to(root, root, operand.value)) {
    return {root, 0};
  }
  return rounding.round(root, operand.radius / (root + std::sqrt(operand.value - operand.radius)));
}

Ball ball_exp(Ball operand, const Rounding& rounding) {
  const double result = std::exp(operand.value);
  if (!is_finite(operand)) {
    return beyond_finite(result, operand);
  }
  const double shift = operand.radius + fast_error(operand.value, rounding);
  // e^r - 1 <= r + r^2 up to r = 1. Beyond that the result may have underflowed, and is no guide.
  return rounding.round(result, shift <= 1 ? result * (shift + shift * shift)
                                           : std::exp(upper_end({operand.value, shift})));
}

Ball ball_log(Ball operand, const Rounding& rounding) {
  const double result = std::log(operand.value);
  if (!is_finite(operand) || operand.value <= operand.radius) {
    return rounding.ignores_nonfinite ? kUnknownBall : beyond_finite(result, operand);
  }
  return rounding.round(
      result, operand.radius / (operand.value - operand.radius) + fast_error(0, rounding));
}

Ball ball_sin(Ball operand, const Rounding& rounding) {
  return gentle(std::sin(operand.value), operand, rounding);
}

Ball ball_cos(Ball operand, const Rounding& rounding) {
  return gentle(std::cos(operand.value), operand, rounding);
}

/// Its slope is at most 2 / sqrt(pi). Runtimes use polynomials whose error is bounded absolutely,
/// so its ULPs are those of 1.
Ball ball_erf(Ball operand, const Rounding& rounding) {
  const double result = std::erf(operand.value);
  return is_finite(operand)
             ? rounding.round(result, std::min(2.0, 1.13 * operand.radius) + rounding.relative)
             : beyond_finite(result, operand);
}

Ball ball_atan(Ball operand, const Rounding& rounding) {
  return operand.radius == kUndetermined || std::isnan(operand.value)
             ? beyond_finite(operand.value, operand)
             : rounding.round(std::atan(operand.value), operand.radius);
}

Ball ball_tanh(Ball operand, const Rounding& rounding) {
  return gentle(std::tanh(operand.value), operand, rounding);
}

}  // namespace gpufuzz
