#pragma once

#include "reference/array.h"

// How much the oracle says about an element. docs/oracle.md gives the rule and its reasons.
namespace gpufuzz {

/// The elements whose radius is above both `share` of their magnitude and half of their type's
/// digits at the array's scale.
int64_t blurred_count(const Array& array, double share);

/// The elements that the oracle says next to nothing about.
inline int64_t undetermined_count(const Array& array) { return blurred_count(array, 1.0 / 8); }

}  // namespace gpufuzz
