#include "reference/compare.h"

#include <cmath>
#include <cstring>
#include <sstream>

namespace gpufuzz {

namespace {

template <class Stored, class Held>
bool holds_exactly(const std::vector<Held>& values, const uint8_t* bytes) {
  bool same = true;
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
    same &= static_cast<Held>(stored) == values[i];
  }
  return same;
}

/// Most outputs are exact and right, which this tells many times faster than accepts() can.
bool equals_values(const Array& array, const uint8_t* bytes) {
  switch (array.type.dtype) {
    case DType::Bool:
    case DType::U8:
      return holds_exactly<uint8_t>(array.integers, bytes);
    case DType::I32:
      return holds_exactly<int32_t>(array.integers, bytes);
    case DType::U32:
      return holds_exactly<uint32_t>(array.integers, bytes);
    case DType::I64:
      return holds_exactly<int64_t>(array.integers, bytes);
    case DType::F32:
      return holds_exactly<float>(array.reals, bytes);
    case DType::F64:
      return holds_exactly<double>(array.reals, bytes);
  }
  return false;
}

}  // namespace

bool accepts(const Array& expected, int64_t i, Number actual) {
  const double radius = expected.radius(i);
  if (radius == kUndetermined) {
    return true;
  }
  if (!is_float(expected.type.dtype)) {
    return expected.integers[i] == actual.integer;
  }
  const double value = expected.reals[i];
  return value == actual.real || std::abs(value - actual.real) <= radius ||
         (std::isnan(value) && std::isnan(actual.real));
}

std::optional<Mismatch> compare_output(const NamedArray& expected, const uint8_t* bytes) {
  const Array& array = *expected.array;
  if (equals_values(array, bytes)) {
    return std::nullopt;
  }
  const DType dtype = array.type.dtype;
  const int64_t size = size_of(dtype);
  int64_t first = 0;
  int64_t wrong = 0;
  for (int64_t i = array.size() - 1; i >= 0; --i) {
    if (!accepts(array, i, load_element(bytes + i * size, dtype))) {
      first = i;
      ++wrong;
    }
  }
  if (wrong == 0) {
    return std::nullopt;
  }
  return Mismatch{expected, std::make_shared<const Array>(array_from_bytes(array.type, bytes)),
                  first, wrong};
}

std::optional<Mismatch> compare_outputs(const Expected& expected, std::span<const uint8_t> bytes) {
  for (const NamedArray& output : expected) {
    if (auto mismatch = compare_output(output, bytes.data())) {
      return mismatch;
    }
    bytes = bytes.subspan(output.array->type.bytes());
  }
  return std::nullopt;
}

std::string describe(const Mismatch& mismatch) {
  const Array& expected = *mismatch.expected.array;
  const Type& type = expected.type;
  Shape index(type.shape.size());
  for (int64_t axis = type.rank() - 1, rest = mismatch.first; axis >= 0; --axis) {
    index[axis] = rest % type.shape[axis];
    rest /= type.shape[axis];
  }
  std::ostringstream text;
  text << mismatch.expected.name << (index.empty() ? "" : format_list(index)) << " is "
       << format_element(mismatch.actual->number(mismatch.first), type.dtype) << ", expected "
       << format_element(expected.number(mismatch.first), type.dtype);
  if (const double radius = expected.radius(mismatch.first); radius > 0) {
    text.precision(2);
    text << " +/- " << radius;
  }
  text << "; " << mismatch.wrong << " of " << expected.size()
       << (expected.size() == 1 ? " element" : " elements")
       << (mismatch.wrong == 1 ? " is" : " are") << " wrong";
  return text.str();
}

}  // namespace gpufuzz
