#pragma once

#include <climits>

#include "reference/ball.h"
#include "reference/call.h"

// Each accumulator takes terms one at a time, and can write down at any point a result that covers
// every order and grouping of the terms so far.
namespace gpufuzz {

class RealSum {
 public:
  RealSum(const Rounding& adding, const Rounding& multiplying)
      : rounding_(&adding), multiplying_(&multiplying) {}

  void take(const Array& array, int64_t i) { take(array.ball(i)); }
  void take_product(const Array& left, int64_t i, const Array& right, int64_t j) {
    take(ball_multiply(left.ball(i), right.ball(j), *multiplying_));
  }

  void write(Array& result, int64_t i) const { result.set(i, total()); }

 private:
  void take(Ball term) {
    if (!std::isfinite(term.value)) {
      beyond_ += term.value;
    } else if (term.value != 0 || term.radius != 0) {
      sum_ += term.value;
      magnitude_ += std::abs(term.value);
      spread_ += term.radius;
      ++terms_;
      // The weight of the lowest set bit; for a subnormal double this is too low, which is safe.
      const int exponent =
          static_cast<int>(std::bit_cast<uint64_t>(term.value) >> 52 & 0x7ff) - 1023;
      quantum_ = std::min(quantum_, exponent - significant_bits(term.value) + 1);
    }
  }

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(std::clamp(exponent + 1023, 0, 2046)) << 52);
  }

  Ball total() const {
    const double bound = magnitude_ + spread_;
    if (!(bound <= rounding_->largest / 2)) {
      return kUnknownBall;
    }
    if (beyond_ != 0 || terms_ == 0) {
      return {beyond_, 0};
    }
    // Every partial sum is a multiple of the quantum, and no larger than the magnitude.
    if (spread_ == 0 && magnitude_ < power_of_two(quantum_ + rounding_->precision) &&
        power_of_two(quantum_) >= rounding_->smallest) {
      return {sum_, 0};
    }
    // Each term passes through at most terms - 1 roundings, whatever the order.
    const auto roundings = static_cast<double>(terms_ - 1);
    const double growth = roundings * rounding_->relative;
    if (growth >= 0.5) {
      return kUnknownBall;
    }
    const double error = growth / (1 - growth) * bound + 2 * roundings * rounding_->underflow;
    // The sums above were rounded too, each by less than 2^-28 of itself at 2^24 terms.
    return {sum_, (spread_ + error) * (1 + 0x1p-26)};
  }

  const Rounding* rounding_;
  const Rounding* multiplying_;
  double sum_ = 0;
  double magnitude_ = 0;
  double spread_ = 0;
  double beyond_ = 0;  ///< The sum of the terms that are infinite or NaN.
  int64_t terms_ = 0;
  int quantum_ = INT_MAX / 2;
};

class IntegerSum {
 public:
  explicit IntegerSum(DType dtype) : range_(dtype) {}

  void take(const Array& array, int64_t i) { take(array.integers[i], array.radius(i)); }
  void take_product(const Array& left, int64_t i, const Array& right, int64_t j) {
    take(range_.fit(static_cast<__int128_t>(left.integers[i]) * right.integers[j]),
         left.radius(i) + right.radius(j));
  }

  /// Some order adds all the positive terms first, and some the negative ones.
  void write(Array& result, int64_t i) const {
    result.integers[i] = range_.fit(range_.fit(positive_) + range_.fit(negative_));
    result.set_radius(i, radius_);
  }

 private:
  void take(int64_t term, double radius) {
    positive_ += std::max<int64_t>(term, 0);
    negative_ += std::min<int64_t>(term, 0);
    radius_ += radius;
  }

  IntegerRange range_;
  __int128_t positive_ = 0;
  __int128_t negative_ = 0;
  double radius_ = 0;
};

/// For terms whose sums are known to be exact; see sums_are_exact().
template <class T>
class PlainSum {
 public:
  explicit PlainSum(DType dtype) : range_(dtype) {}

  void take(const Array& array, int64_t i) { sum_ += array.held<T>()[i]; }

  void write(Array& result, int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      result.integers[i] = range_.wrap(sum_);
    } else {
      result.reals[i] = sum_;
    }
  }

 private:
  IntegerRange range_;
  T sum_ = 0;
};

/// The largest term, or the smallest.
class Extreme {
 public:
  explicit Extreme(bool largest) : largest_(largest) {}

  void take(const Array& array, int64_t i) {
    if (is_float(array.type.dtype)) {
      ball_ = empty_ ? array.ball(i) : ball_extreme(ball_, array.ball(i), largest_ ? 1 : -1);
    } else {
      const int64_t term = array.integers[i];
      integer_ = empty_ || (term > integer_) == largest_ ? term : integer_;
      ball_.radius += array.radius(i);
    }
    empty_ = false;
  }

  void write(Array& result, int64_t i) const {
    if (empty_) {
      throw UndefinedBehaviour("an empty segment has no minimum or maximum");
    }
    if (is_float(result.type.dtype)) {
      result.set(i, ball_);
    } else {
      result.integers[i] = integer_;
      result.set_radius(i, ball_.radius);
    }
  }

 private:
  bool largest_;
  bool empty_ = true;
  Ball ball_;
  int64_t integer_ = 0;
};

}  // namespace gpufuzz
