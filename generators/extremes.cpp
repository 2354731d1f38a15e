#include "generators/extremes.h"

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

template <class Real>
std::vector<Number> extreme_reals(const Accuracy& accuracy) {
  using Limits = std::numeric_limits<Real>;
  const Real past_whole = std::ldexp(Real{1}, Limits::digits);
  // Then come large arguments for exp and the periodic functions, and the ends of integer types.
  std::vector<Real> sizes{0,
                          Limits::denorm_min(),
                          Limits::min() / 2,
                          Limits::min(),
                          Limits::max(),
                          past_whole,
                          past_whole / 2 - Real{0.5},
                          1 + Limits::epsilon(),
                          0.5,
                          2.5,
                          80,
                          700,
                          1e5,
                          1e10,
                          0x1p31,
                          0x1p63};
  if (!accuracy.fast_math) {
    sizes.insert(sizes.end(), 3, Limits::infinity());
  }
  std::vector<Number> values(accuracy.fast_math ? 0 : 8,
                             {.real = std::numeric_limits<double>::quiet_NaN()});
  for (const Real size : sizes) {
    values.insert(values.end(), {{.real = size}, {.real = -size}});
  }
  return values;
}

}  // namespace

Literal draw_extreme_data(Random& random, const Type& type, const Accuracy& accuracy) {
  const DType dtype = type.dtype;
  const std::vector<Number> extremes = !is_float(dtype)      ? extreme_integers(dtype)
                                       : dtype == DType::F32 ? extreme_reals<float>(accuracy)
                                                             : extreme_reals<double>(accuracy);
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
