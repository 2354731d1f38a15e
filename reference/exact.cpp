#include "reference/exact.h"

#include <algorithm>
#include <cmath>

#include "program/vectorised.h"

namespace gpufuzz {

bool sums_are_exact(const Array& array, double weight) {
  if (!array.radii.empty()) {
    return false;
  }
  const DType dtype = array.type.dtype;
  const double reach = largest_magnitude(array) * std::max(weight, 1.0);
  if (!is_float(dtype)) {
    return reach < static_cast<double>(highest_of(kSigned.has(dtype) ? dtype : DType::I64)) /
                       2;  // Unsigned types wrap.
  }
  if (!(reach >= 0x1p-20 && reach < std::min(0x1p60, FloatFormat(dtype).max / 2))) {
    return false;
  }
  // Every partial sum is exact if all terms are multiples of the grain. One bit is left to spare.
  const int bits = std::min(traits_of(dtype).precision - 1, 50);
  const double grain = std::ldexp(1.0, std::ilogb(reach) + 1 - bits);
  return vectorised([reals = std::span(array.reals), shift = 0x1.8p52 * grain] {
    int64_t finer = 0;
    for (const double value : reals) {
      finer += value + shift - shift != value ? 1 : 0;  // The sum is rounded to the grain.
    }
    return finer == 0;
  });
}

bool is_narrow(const Array& array) {
  return array.radii.empty() && largest_magnitude(array) <= 0x1p31;
}

}  // namespace gpufuzz
