#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "program/element_types.h"

namespace gpufuzz {

using Shape = std::vector<int64_t>;
int64_t element_count(const Shape& shape);

/// The same with empty axes counted as 1. An op on an empty array may still visit that many lines,
/// and folding an empty axis away leaves that many elements.
double nominal_count(const Shape& shape);

/// A dense row-major array.
struct Type {
  DType dtype = DType::I32;
  Shape shape;

  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t elements() const { return element_count(shape); }
  int64_t bytes() const { return elements() * size_of(dtype); }
  bool operator==(const Type&) const = default;
};

/// "[3,4]".
std::string format_list(const std::vector<int64_t>& numbers);
/// "f32[3,4]".
std::string format_type(const Type& type);

/// An array seen as [outer, extent, inner] around one of its axes.
struct AxisView {
  int64_t outer = 1;
  int64_t extent = 1;
  int64_t inner = 1;

  int64_t at(int64_t before, int64_t position, int64_t after) const {
    return (before * extent + position) * inner + after;
  }
};
AxisView view_along(const Shape& shape, int64_t axis);

/// One element. Floats use `real`, and every other type uses `integer`.
struct Number {
  int64_t integer = 0;
  double real = 0;

  /// The nearest element of the type; integers and bools truncate, and must be in range.
  static Number of(DType dtype, double value);
  double as_double(DType dtype) const {
    return is_float(dtype) ? real : static_cast<double>(integer);
  }
  bool operator==(const Number& other) const {
    return integer == other.integer &&
           std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real);
  }
};

/// The shortest text that reads back as the same element; for a half, as the same f32.
std::string format_element(Number number, DType dtype);
/// Throws InputError if the text is no element of the type.
Number parse_element(std::string_view text, DType dtype);

/// The little-endian bytes of a dense array.
using Bytes = std::vector<uint8_t>;
void store_element(Number number, DType dtype, uint8_t* target);
Number load_element(const uint8_t* source, DType dtype);

}  // namespace gpufuzz
