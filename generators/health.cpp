#include "generators/health.h"

#include <algorithm>
#include <cmath>

namespace gpufuzz {
namespace {

/// Two values count as tied unless they are this far apart, beyond their radii.
constexpr double kTieMargin = 1e-4;

bool tied(Ball left, Ball right) {
  return std::abs(left.value - right.value) <= left.radius + right.radius + kTieMargin;
}

/// Whether each extreme of a plain fold is taken by exactly one element.
bool has_single_extremes(const Array& operand, int64_t axis, const Array& result) {
  const AxisView view = view_along(operand.type.shape, axis);
  int64_t ties = 0;
  for (int64_t i = 0; i < operand.size(); ++i) {
    const int64_t line = i / (view.extent * view.inner) * view.inner + i % view.inner;
    ties += tied(operand.ball(i), result.ball(line)) ? 1 : 0;
  }
  return ties == result.size();
}

}  // namespace

bool is_sharp(const Array& array, bool exact) {
  if (exact && !array.radii.empty()) {
    return false;
  }
  // Leaves room for one more product or long sum to be exact.
  const double largest = array.type.dtype == DType::F32 ? 0x1p20 : 0x1p40;
  bool bounded = true;
  for (const double value : array.reals) {
    bounded &= std::abs(value) <= largest;
  }
  int64_t blurred = 0;
  for (int64_t i = 0; i < std::ssize(array.radii); ++i) {
    blurred += array.radii[i] > std::max(1.0, std::abs(array.as_double(i))) / 128 ? 1 : 0;
  }
  return bounded && blurred <= array.size() / 1000;
}

bool is_flat(const Array& array) {
  return array.size() > 2 &&
         std::ranges::adjacent_find(array.reals, std::not_equal_to()) == array.reals.end() &&
         std::ranges::adjacent_find(array.integers, std::not_equal_to()) == array.integers.end();
}

bool is_smooth(const Compute& compute, std::span<const Array* const> operands,
               const Array& result) {
  constexpr Ops kKinkAtZero{Op::Abs, Op::Sqrt, Op::Log};
  constexpr Ops kKinkAtTies{Op::Min, Op::Max, Op::Lt, Op::Le, Op::Gt, Op::Ge};
  if (compute.attributes.with != Combiner::Add) {
    return compute.op == Op::Fold &&
           has_single_extremes(*operands[0], compute.attributes.axis, result);
  }
  if (is_float(compute.subject) && (kKinkAtZero | kKinkAtTies).has(compute.op)) {
    for (int64_t i = 0; i < result.size(); ++i) {
      if (tied(operands[0]->ball(i), operands.size() > 1 ? operands[1]->ball(i) : Ball{})) {
        return false;
      }
    }
  }
  return true;
}

bool shows_operand(const Compute& compute, const Array& operand, const Array& result) {
  // These pass on only part of what they read, which is enough only over many elements.
  constexpr Ops kLossy{Op::Min, Op::Max, Op::And, Op::Or,     Op::Eq,  Op::Ne,  Op::Lt,
                       Op::Le,  Op::Gt,  Op::Ge,  Op::Select, Op::Div, Op::Rem, Op::Cast};
  const bool lossy = kLossy.has(compute.op) || compute.attributes.with != Combiner::Add ||
                     operand.type.dtype == DType::Bool;
  if (result.size() <= (lossy ? 8 : 0)) {
    return false;
  }
  return compute.op != Op::Mul || result.size() > 2 || result.as_double(0) != 0;
}

}  // namespace gpufuzz
