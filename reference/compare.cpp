#include "reference/compare.h"

#include <cmath>
#include <sstream>

#include "program/stored.h"
#include "program/vectorised.h"

namespace gpufuzz {

namespace {

/// Most outputs are exact and right, which this tells many times faster than accepts() can.
bool equals_values(const Array& array, const uint8_t* bytes) {
  return with_stored_type(array.type.dtype, [&]<class Stored>(Stored) {
    return vectorised([bytes, held = array.held<Held<Stored>>()] {
      int64_t differing = 0;
      for (int64_t i = 0; i < std::ssize(held); ++i) {
        differing += held_as(load_as<Stored>(bytes, i)) != held[i] ? 1 : 0;
      }
      return differing == 0;
    });
  });
}

}  // namespace

bool accepts(const Array& expected, int64_t i, Number actual) {
  const double radius = expected.radius(i);
  if (radius == kUndetermined) {
    const auto choices = expected.choices.find(i);
    return choices == expected.choices.end() ||
           std::ranges::count(choices->second, actual.integer) > 0;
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
  if (const double radius = expected.radius(mismatch.first); radius > 0 && is_float(type.dtype)) {
    text.precision(2);
    text << " +/- " << radius;
  }
  text << "; " << mismatch.wrong << " of " << expected.size()
       << (expected.size() == 1 ? " element" : " elements")
       << (mismatch.wrong == 1 ? " is" : " are") << " wrong";
  return text.str();
}

}  // namespace gpufuzz
