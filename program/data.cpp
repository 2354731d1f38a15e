#include "program/data.h"

#include <cmath>

#include "program/random.h"

namespace gpufuzz {
namespace {

void append_seeded(const Seeded& data, const Type& type, uint8_t* target) {
  Random random(data.seed);
  const int64_t size = size_of(type.dtype);
  const uint8_t* end = target + type.bytes();
  if (is_float(type.dtype)) {
    const double width = data.high.real - data.low.real;
    const auto points = data.step > 0 ? static_cast<uint64_t>(width / data.step) + 1 : 0;
    for (; target != end; target += size) {
      const double offset = points > 0 ? data.step * static_cast<double>(random.below(points))
                                       : width * random.unit();
      store_element({.real = data.low.real + offset}, type.dtype, target);
    }
    return;
  }
  const auto low = static_cast<uint64_t>(data.low.integer);
  const auto step = static_cast<uint64_t>(data.step);
  // The whole range of i64 has 2^64 points, which wraps to 0.
  const uint64_t points = (static_cast<uint64_t>(data.high.integer) - low) / step + 1;
  for (; target != end; target += size) {
    const uint64_t index = points > 0 ? random.below(points) : random.next();
    store_element({.integer = static_cast<int64_t>(low + step * index)}, type.dtype, target);
  }
}

}  // namespace

Seeded default_data(DType dtype, uint64_t seed) {
  const bool flag = dtype == DType::Bool;
  return {seed, Number::of(dtype, flag ? 0 : 1), Number::of(dtype, flag ? 1 : 100)};
}

void check_data(const Data& data, const Type& type) {
  if (const auto* literal = std::get_if<Literal>(&data)) {
    if (std::ssize(literal->values) != type.elements()) {
      throw InputError(format_type(type) + " needs " + std::to_string(type.elements()) +
                       " values, and " + std::to_string(literal->values.size()) + " are given");
    }
    return;
  }
  const auto& seeded = std::get<Seeded>(data);
  const double width = seeded.high.real - seeded.low.real;
  if (seeded.low.integer > seeded.high.integer || !(width >= 0) || std::isinf(width)) {
    throw InputError("range= must go from a finite low end up to a finite high end");
  }
  const bool usable = is_float(type.dtype)
                          ? seeded.step == 0 || (seeded.step > 0 && width / seeded.step < 0x1p53)
                          : seeded.step >= 1 && seeded.step == std::trunc(seeded.step);
  if (!usable || seeded.step >= 0x1p62) {
    throw InputError("step= must be a positive whole number, or for floats a fraction or 0");
  }
}

void append_data(const Data& data, const Type& type, Bytes& bytes) {
  const size_t start = bytes.size();
  bytes.resize(start + type.bytes());
  uint8_t* target = bytes.data() + start;
  if (const auto* seeded = std::get_if<Seeded>(&data)) {
    append_seeded(*seeded, type, target);
    return;
  }
  for (const Number& value : std::get<Literal>(data).values) {
    store_element(value, type.dtype, target);
    target += size_of(type.dtype);
  }
}

}  // namespace gpufuzz
