#include "generators/extremes.h"

#include <cmath>
#include <limits>

namespace gpufuzz {
namespace {

/// The ends of the type, and the first numbers that a narrower integer or a float cannot hold.
std::vector<Number> extreme_integers(DType dtype) {
  const int64_t lowest = lowest_of(dtype);
  const int64_t highest = highest_of(dtype);
  std::vector<Number> values{{lowest},      {lowest + 1},      {highest},
                             {highest - 1}, {highest / 2 + 1}, {0}};
  for (const int bits : {8, 16, 24, 31, 32, 53, 60}) {
    const int64_t past = (int64_t{1} << bits) + 1;
    for (const int64_t value : {past, past + 2, -past}) {
      if (lowest <= value && value <= highest) {
        values.push_back({value});
      }
    }
  }
  return values;
}

std::vector<Number> extreme_reals(DType dtype, const Accuracy& accuracy) {
  const FloatFormat format(dtype);
  const double past_whole = std::ldexp(1.0, format.precision);
  // Then come large arguments for exp and the periodic functions, and the ends of integer types.
  std::vector<double> sizes{0,
                            format.denorm_min,
                            format.min / 2,
                            format.min,
                            format.max,
                            past_whole,
                            past_whole / 2 - 0.5,
                            1 + format.epsilon,
                            0.5,
                            2.5,
                            80,
                            700,
                            1e5,
                            1e10,
                            0x1p31,
                            0x1p63};
  std::erase_if(sizes, [&](double size) { return size > format.max; });
  if (!accuracy.ignores_nonfinite()) {
    sizes.insert(sizes.end(), 3, HUGE_VAL);
  }
  std::vector<Number> values(accuracy.ignores_nonfinite() ? 0 : 8,
                             {.real = std::numeric_limits<double>::quiet_NaN()});
  for (const double size : sizes) {
    values.insert(values.end(), {Number::of(dtype, size), Number::of(dtype, -size)});
  }
  return values;
}

}  // namespace

Literal draw_extreme_data(Random& random, const Type& type, const Accuracy& accuracy) {
  const DType dtype = type.dtype;
  const std::vector<Number> extremes =
      is_float(dtype) ? extreme_reals(dtype, accuracy) : extreme_integers(dtype);
  const double share = random.pick(std::array{0.15, 0.5, 0.9});
  Literal literal;
  for (int64_t i = 0; i < type.elements(); ++i) {
    const double sign = kSigned.has(dtype) && random.chance(0.4) ? -1 : 1;
    literal.values.push_back(
        random.chance(share) ? random.pick(extremes)
                             : Number::of(dtype, sign * static_cast<double>(random.between(1, 9))));
  }
  return literal;
}

}  // namespace gpufuzz
