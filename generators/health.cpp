#include "generators/health.h"

#include <algorithm>
#include <cmath>

#include "reference/sharpness.h"

namespace gpufuzz {

bool is_sharp(const Array& array, bool exact) {
  const DType dtype = array.type.dtype;
  if (!is_float(dtype)) {
    return undetermined_count(array) <= (exact ? 0 : array.size() / 1000);
  }
  const FloatFormat format(dtype);
  // Leaves room for one more product or long sum to be exact.
  const double largest = std::min(dtype == DType::F64 ? 0x1p40 : 0x1p20, format.max / 4);
  // A single op on halves may be off by more than a long chain of wider floats.
  const double share = std::max(1.0 / 128, std::sqrt(format.epsilon));
  return (!exact || array.radii.empty()) && largest_magnitude(array) <= largest &&
         blurred_count(array, share) <= array.size() / 1000;
}

bool is_determined(const Array& array) { return undetermined_count(array) == 0; }

bool is_flat(const Array& array) {
  return array.size() > 2 &&
         std::ranges::adjacent_find(array.reals, std::not_equal_to()) == array.reals.end() &&
         std::ranges::adjacent_find(array.integers, std::not_equal_to()) == array.integers.end();
}

bool shows_operand(const Compute& compute, const Array& operand, const Array& result) {
  // Part of what it reads is enough only over many elements.
  const bool lossy = signature_of(compute.op).shows == Shows::Part ||
                     compute.attributes.with != Combiner::Add || operand.type.dtype == DType::Bool;
  if (result.size() <= (lossy ? 8 : 0)) {
    return false;
  }
  return compute.op != Op::Mul || result.size() > 2 || result.as_double(0) != 0;
}

}  // namespace gpufuzz
