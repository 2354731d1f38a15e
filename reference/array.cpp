#include "reference/array.h"

#include <algorithm>
#include <cmath>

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
  const int64_t size = size_of(type.dtype);
  for (int64_t i = 0; i < std::ssize(array.reals); ++i) {
    array.reals[i] = load_element(bytes + i * size, type.dtype).real;
  }
  for (int64_t i = 0; i < std::ssize(array.integers); ++i) {
    array.integers[i] = load_element(bytes + i * size, type.dtype).integer;
  }
  return array;
}

Bytes array_to_bytes(const Array& array) {
  Bytes bytes(array.type.bytes());
  const int64_t size = size_of(array.type.dtype);
  for (int64_t i = 0; i < array.size(); ++i) {
    store_element(array.number(i), array.type.dtype, bytes.data() + i * size);
  }
  return bytes;
}

int64_t undetermined_count(const Array& array) {
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(array.radii); ++i) {
    const double radius = array.radii[i];
    const bool vague = radius > std::max(1.0, std::abs(array.as_double(i))) / 8;
    count += radius == kUndetermined || vague ? 1 : 0;
  }
  return count;
}

}  // namespace gpufuzz
