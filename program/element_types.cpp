#include "program/element_types.h"

#include <bit>
#include <cmath>

namespace gpufuzz {
namespace {

constexpr int exponent_bias(DType dtype) {
  return (1 << (8 * traits_of(dtype).size - traits_of(dtype).precision - 1)) - 1;
}

/// For exponents from -1022 to 1023.
constexpr double two_to_the(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// A half's exponent and significand, moved up by this, lie where an f32 has them.
constexpr int shift_into_single(DType dtype) { return 24 - traits_of(dtype).precision; }

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t infinity_bits(DType dtype) {
  return static_cast<uint16_t>((2 * exponent_bias(dtype) + 1) << (traits_of(dtype).precision - 1));
}

}  // namespace

FloatFormat::FloatFormat(DType dtype)
    : precision(traits_of(dtype).precision),
      epsilon(two_to_the(1 - precision)),
      max((2 - epsilon) * two_to_the(exponent_bias(dtype))),
      min(two_to_the(1 - exponent_bias(dtype))),
      denorm_min(min * epsilon) {}

double nearest_real(double value, DType dtype) {
  value = traits_of(dtype).computed_in == DType::F32 ? static_cast<float>(value) : value;
  if (!is_half(dtype) || !std::isfinite(value)) {
    return value;
  }
  const FloatFormat format(dtype);
  const double spacing =
      two_to_the(std::ilogb(std::max(std::abs(value), format.min))) * format.epsilon;
  const double rounded = std::nearbyint(value / spacing) * spacing;
  return std::abs(rounded) <= format.max ? rounded : std::copysign(HUGE_VAL, value);
}

uint16_t bits_of_half(double element, DType dtype) {
  const uint32_t sign = std::signbit(element) ? kHalfSign : 0;
  if (!std::isfinite(element)) {
    const uint32_t quiet = std::isnan(element) ? 1U << (traits_of(dtype).precision - 2) : 0;
    return static_cast<uint16_t>(sign | infinity_bits(dtype) | quiet);
  }
  const auto rebiased =
      static_cast<float>(std::abs(element) * two_to_the(exponent_bias(dtype) - 127));
  return static_cast<uint16_t>(sign |
                               std::bit_cast<uint32_t>(rebiased) >> shift_into_single(dtype));
}

double half_from_bits(uint16_t bits, DType dtype) {
  const uint32_t magnitude = bits & (kHalfSign - 1U);
  double value = magnitude == infinity_bits(dtype) ? HUGE_VAL : std::nan("");
  if (magnitude < infinity_bits(dtype)) {
    value = std::bit_cast<float>(magnitude << shift_into_single(dtype)) *
            two_to_the(127 - exponent_bias(dtype));
  }
  return (bits & kHalfSign) != 0 ? -value : value;
}

}  // namespace gpufuzz
