#include "reference/array.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "program/stored.h"
#include "program/vectorised.h"

namespace gpufuzz {

Array::Array(Type of) : type(std::move(of)) {
  if (is_float(type.dtype)) {
    reals.resize(type.elements());
  } else {
    integers.resize(type.elements());
  }
}

Array array_from_bytes(const Type& type, const uint8_t* bytes) {
  Array array(type);
  with_stored_type(type.dtype, [&]<class Stored>(Stored) {
    vectorised([bytes, held = array.held<Held<Stored>>()] {
      for (int64_t i = 0; i < std::ssize(held); ++i) {
        held[i] = held_as(load_as<Stored>(bytes, i));
      }
    });
  });
  return array;
}

double largest_magnitude(const Array& array) {
  // The bits of non-negative doubles are in the order of their values, and NaN's are the highest.
  return vectorised([reals = std::span(array.reals), integers = std::span(array.integers)] {
    int64_t bits = 0;
    for (const double value : reals) {
      bits = std::max(bits, std::bit_cast<int64_t>(value) & INT64_MAX);
    }
    int64_t low = 0;
    int64_t high = 0;
    for (const int64_t value : integers) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    return std::bit_cast<double>(bits) +
           std::max(-static_cast<double>(low), static_cast<double>(high));
  });
}

Bytes array_to_bytes(const Array& array) {
  Bytes bytes(array.type.bytes());
  const int64_t size = size_of(array.type.dtype);
  for (int64_t i = 0; i < array.size(); ++i) {
    store_element(array.number(i), array.type.dtype, bytes.data() + i * size);
  }
  return bytes;
}

}  // namespace gpufuzz
