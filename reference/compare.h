#pragma once

#include <optional>
#include <span>
#include <string>

#include "reference/interpreter.h"

namespace gpufuzz {

/// The first output that has a wrong element.
struct Mismatch {
  NamedArray expected;
  SharedArray actual;
  int64_t first = 0;  ///< The flat index of its first wrong element.
  int64_t wrong = 0;  ///< How many of its elements are wrong.
};

/// Whether a correct runtime can give `actual` for element i. NaNs are alike, as are the zeros.
bool accepts(const Array& expected, int64_t i, Number actual);

std::optional<Mismatch> compare_output(const NamedArray& expected, const uint8_t* bytes);

/// `bytes` holds all the outputs, one after the other.
std::optional<Mismatch> compare_outputs(const Expected& expected, std::span<const uint8_t> bytes);

/// "y[3] is -2, expected 14; 1022 of 1025 elements are wrong".
std::string describe(const Mismatch& mismatch);

}  // namespace gpufuzz
