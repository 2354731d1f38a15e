#include "generators/health.h"

#include <algorithm>
#include <cmath>

namespace gpufuzz {

bool is_sharp(const Array& array, bool exact) {
  if (exact && !array.radii.empty()) {
    return false;
  }
  // Leaves room for one more product or long sum to be exact.
  const double largest = array.type.dtype == DType::F32 ? 0x1p20 : 0x1p40;
  const bool bounded = array.reals.empty() || largest_magnitude(array) <= largest;
  int64_t blurred = 0;
  for (int64_t i = 0; i < std::ssize(array.radii); ++i) {
    blurred += array.radii[i] > std::max(1.0, std::abs(array.as_double(i))) / 128 ? 1 : 0;
  }
  return bounded && blurred <= array.size() / 1000;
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
