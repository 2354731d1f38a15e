#include "reference/allowance.h"

#include "reference/ball.h"

namespace gpufuzz {
namespace {

Array widened(Array array, double ulps, bool normwise, bool defines_nonfinite) {
  if (!is_float(array.type.dtype)) {
    return array;
  }
  const double relative = std::ldexp(ulps, 1 - Rounding(array.type.dtype, Op::Add, {}).precision);
  double floor = 0;
  for (const double value : normwise ? std::span(array.reals) : std::span<double>()) {
    floor = std::isfinite(value) ? std::max(floor, std::abs(value)) : floor;
  }
  for (int64_t i = 0; i < array.size(); ++i) {
    if (const double value = array.reals[i]; std::isfinite(value)) {
      array.set_radius(i, array.radius(i) + relative * std::max(floor, std::abs(value)));
    } else if (!defines_nonfinite) {
      array.set(i, kUnknownBall);
    }
  }
  return array;
}

}  // namespace

Array as_operand_of_body(Array array, const Allowance& allowance) {
  return widened(std::move(array), allowance.operand_ulps, allowance.normwise,
                 allowance.defines_nonfinite);
}

Array as_result_of_body(Array array, const Allowance& allowance) {
  return widened(std::move(array), allowance.result_ulps, false, allowance.defines_nonfinite);
}

}  // namespace gpufuzz
