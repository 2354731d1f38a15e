#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "program/capabilities.h"
#include "program/vectorised.h"
#include "reference/array.h"

// Arithmetic on balls: each result covers every operand within its radius, the backend's rounding
// and the reference's own. docs/oracle.md gives the formulas.
namespace gpufuzz {

constexpr Ball kUnknownBall{0, kUndetermined};

/// Covers the rounding in the computation of a radius, which takes far fewer than 2^20 steps.
constexpr double kRadiusSlack = 1 + 0x1p-30;

/// How a backend rounds the results of one op in one type.
struct Rounding {
  Rounding(DType dtype, Op op, const Accuracy& accuracy);

  /// Whether a result that needs no rounding is sure to be this.
  bool holds(double value) const {
    const double magnitude = std::abs(value);
    const bool has_the_bits = magnitude >= normal
                                  ? (std::bit_cast<uint64_t>(value) & lost_bits) == 0
                                  : magnitude + subnormal_shift - subnormal_shift == magnitude;
    return magnitude <= largest && (magnitude >= smallest || value == 0) && has_the_bits;
  }

  /// The ball around `value`, whose operands allow it to be off by `spread`, once it is rounded.
  Ball round(double value, double spread) const {
    const double magnitude = std::abs(value) + spread;
    const double radius = (spread + relative * magnitude + underflow) * kRadiusSlack;
    return magnitude + radius <= largest ? Ball{value, radius} : kUnknownBall;
  }

  /// The same for a conversion, which changes nothing if the value fits.
  Ball convert(Ball ball) const {
    const bool fits = ball.radius == 0 && (holds(ball.value) || !std::isfinite(ball.value));
    return fits ? ball : round(ball.value, ball.radius);
  }

  /// A value that is known exactly before the backend looks at it, such as an input.
  Ball given(double value) const {
    if (!std::isfinite(value)) {
      return ignores_nonfinite ? kUnknownBall : Ball{value, 0};
    }
    return {value, std::abs(value) < smallest ? std::abs(value) : 0};
  }

  bool fast_math;
  bool ignores_nonfinite;
  bool correctly_rounded;
  int precision;           ///< Bits of significand.
  double largest;          ///< Finite.
  double smallest;         ///< Positive, and never flushed to zero.
  double relative;         ///< Error of one rounding, the backend's and ours together.
  double underflow;        ///< Error of one rounding near zero.
  double normal;           ///< The smallest number that has all bits of significand.
  double subnormal_shift;  ///< Adding this to a smaller one rounds it as the type does.
  uint64_t lost_bits;      ///< Those of a double's significand that the type lacks.
};

inline bool is_finite(Ball ball) { return std::isfinite(ball.value + ball.radius); }

/// The bits of a finite, non-zero double from its highest set one to its lowest.
inline int significant_bits(double value) {
  return 53 - std::countr_zero(std::bit_cast<uint64_t>(value) | uint64_t{1} << 52);
}

/// The result where an operand is undetermined, infinite or NaN.
inline Ball beyond_finite(double result, Ball left, Ball right = {}) {
  return left.radius + right.radius == 0 ? Ball{result, 0} : kUnknownBall;
}

inline Ball ball_add(Ball left, Ball right, const Rounding& rounding) {
  const double sum = left.value + right.value;
  const double spread = left.radius + right.radius;
  if (!std::isfinite(left.value) || !std::isfinite(right.value)) {
    return spread == kUndetermined ? kUnknownBall : Ball{sum, 0};
  }
  // Both differences are exact only if the sum is.
  const bool exact = spread == 0 && sum - left.value == right.value &&
                     sum - right.value == left.value && rounding.holds(sum);
  return exact ? Ball{sum, 0} : rounding.round(sum, spread);
}

inline Ball ball_multiply(Ball left, Ball right, const Rounding& rounding) {
  const double product = left.value * right.value;
  if (!is_finite(left) || !is_finite(right)) {
    return beyond_finite(product, left, right);
  }
  if ((left.value == 0 && left.radius == 0) || (right.value == 0 && right.radius == 0)) {
    return {};
  }
  // A double holds the product of two floats, and of any two numbers with 53 bits between them.
  const bool exact = left.radius + right.radius == 0 && std::isnormal(product) &&
                     rounding.holds(product) &&
                     (2 * rounding.precision <= 53 ||
                      significant_bits(left.value) + significant_bits(right.value) <= 53);
  if (exact) {
    return {product, 0};
  }
  return rounding.round(product, std::abs(left.value) * right.radius +
                                     std::abs(right.value) * left.radius +
                                     left.radius * right.radius);
}

/// A backend that flushes subnormal numbers finds them all equal to zero, and may then pick any of
/// them unflushed. This is how much further from `picked` that can be, beyond the radius of
/// `other`.
inline double flushed_tie(Ball picked, Ball other) {
  const auto may_be_flushed = [](Ball ball) {
    return std::abs(ball.value) <= ball.radius &&
           std::abs(ball.value) < std::numeric_limits<float>::min();
  };
  return may_be_flushed(picked) && may_be_flushed(other) ? std::abs(picked.value) : 0;
}

/// The larger of two, or with a `sign` of -1 the smaller. NaN wins.
inline Ball ball_extreme(Ball left, Ball right, double sign) {
  if (left.radius == kUndetermined || right.radius == kUndetermined) {
    return kUnknownBall;
  }
  if (std::isnan(left.value) || std::isnan(right.value)) {
    return {left.value + right.value, 0};
  }
  const bool left_wins = sign * left.value >= sign * right.value;
  const Ball& winner = left_wins ? left : right;
  const bool apart =
      std::abs(left.value - right.value) > (left.radius + right.radius) * kRadiusSlack;
  return apart ? winner
               : Ball{winner.value, std::max(left.radius, right.radius) +
                                        flushed_tie(winner, left_wins ? right : left)};
}

/// Whether every value in one ball compares with every value in the other as their centres do.
inline bool comparable(Ball left, Ball right) {
  const double spread = left.radius + right.radius;
  return spread == 0 || (spread != kUndetermined &&
                         !(std::abs(left.value - right.value) <= spread * kRadiusSlack));
}

/// Sets each element i of a float array to `ball_at(i)`, which may read that element's value.
template <class BallAt>
void set_balls(Array& array, BallAt ball_at) {
  // In pieces, so that the radii get memory only once there is one.
  constexpr int64_t kPiece = 512;
  std::array<double, kPiece> values;
  std::array<double, kPiece> radii;
  for (int64_t first = 0, size = std::ssize(array.reals); first < size; first += kPiece) {
    const int64_t count = std::min(kPiece, size - first);
    const int64_t inexact = vectorised([=, value = values.data(), radius = radii.data()] {
      int64_t found = 0;
      for (int64_t i = 0; i < count; ++i) {
        const Ball ball = ball_at(first + i);
        value[i] = ball.value;
        radius[i] = ball.radius;
        found += ball.radius != 0 ? 1 : 0;
      }
      return found;
    });
    std::copy_n(values.begin(), count, array.reals.begin() + first);
    if (inexact > 0) {
      array.radii.resize(size);
      std::copy_n(radii.begin(), count, array.radii.begin() + first);
    }
  }
}

/// A runtime may count in floats, as the start of a block plus a place in it, and so round twice.
inline Ball ball_of_index(int64_t index, const Rounding& rounding) {
  const auto value = static_cast<double>(index);
  return index <= int64_t{1} << rounding.precision
             ? Ball{value}
             : rounding.round(value, rounding.relative * value);
}

Ball ball_divide(Ball left, Ball right, const Rounding& rounding);

/// A ball that holds both.
Ball ball_hull(Ball left, Ball right);

/// The ends of a ball, rounded outwards.
double lower_end(Ball ball);
double upper_end(Ball ball);

Ball ball_floor(Ball operand, const Rounding& rounding);
Ball ball_sqrt(Ball operand, const Rounding& rounding);
Ball ball_exp(Ball operand, const Rounding& rounding);
Ball ball_log(Ball operand, const Rounding& rounding);
Ball ball_sin(Ball operand, const Rounding& rounding);
Ball ball_cos(Ball operand, const Rounding& rounding);
Ball ball_tanh(Ball operand, const Rounding& rounding);
Ball ball_erf(Ball operand, const Rounding& rounding);
Ball ball_atan(Ball operand, const Rounding& rounding);

}  // namespace gpufuzz
