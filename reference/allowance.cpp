#include "reference/allowance.h"

#include "reference/ball.h"

namespace gpufuzz {
namespace {

Array widened(Array array, double ulps, bool rounded_as_half, bool normwise,
              bool defines_nonfinite) {
  if (!is_float(array.type.dtype)) {
    return array;
  }
  const DType dtype = array.type.dtype;
  double relative = ulps * FloatFormat(traits_of(dtype).computed_in).epsilon;
  if (is_half(dtype) && ulps > 0 && rounded_as_half) {
    relative += FloatFormat(dtype).epsilon;  // Two roundings between the runtime's own steps.
  }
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
  return widened(std::move(array), allowance.operand_ulps, allowance.unrounded_operands == 0,
                 allowance.normwise, allowance.defines_nonfinite);
}

Array as_result_of_body(Array array, const Allowance& allowance) {
  return widened(std::move(array), allowance.result_ulps, true, false, allowance.defines_nonfinite);
}

Array with_declared_error(Array result, Op op, const Accuracy& accuracy) {
  const double absolute = accuracy.absolute_of(op, result.type.dtype);
  for (int64_t i = 0; absolute > 0 && i < result.size(); ++i) {
    result.set_radius(i, result.radius(i) + (std::isfinite(result.reals[i]) ? absolute : 0));
  }
  const auto ulps = accuracy.ulps.find(op);
  return ulps == accuracy.ulps.end() ? std::move(result)
                                     : widened(std::move(result), ulps->second, true, false, true);
}

void allow_tied_indices(const Compute& compute, const Array& operand, Array& result) {
  const AxisView view = signature_of(compute.op).keys.has(Key::Axis)
                            ? view_along(operand.type.shape, compute.attributes.axis)
                            : AxisView{.extent = operand.size()};
  for (int64_t i = 0; i < result.size(); ++i) {
    const auto element = [&](int64_t index) {
      return operand.number(view.at(i / view.inner, index, i % view.inner));
    };
    std::vector<int64_t> tied;
    for (int64_t index = 0; result.radius(i) == 0 && index < view.extent; ++index) {
      const Number own = element(index);
      const Number first = element(result.integers[i]);
      const bool both_nan = std::isnan(own.real) && std::isnan(first.real);
      if (own.integer == first.integer && (own.real == first.real || both_nan)) {
        tied.push_back(index);
      }
    }
    if (tied.size() > 1) {
      result.set_radius(i, kUndetermined);
      result.choices[i] = std::move(tied);
    }
  }
}

}  // namespace gpufuzz
