#pragma once

#include "reference/array.h"

// Most arrays are exact, and so small that nothing can overflow or need rounding. Where a look at
// the whole operand shows that, plain arithmetic gives just what the general rules would.
namespace gpufuzz {

/// Whether every sum of its elements, with whole weights whose magnitudes add up to at most
/// `weight`, is exact and in range in every order.
bool sums_are_exact(const Array& array, double weight);

/// Whether it is an exact integer array, any two of whose elements can be multiplied as int64_t.
bool is_narrow(const Array& array);

}  // namespace gpufuzz
