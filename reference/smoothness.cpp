#include "reference/smoothness.h"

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
  return compute.op != Op::Sort;
}

}  // namespace gpufuzz
