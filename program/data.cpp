#include "program/data.h"

#include <cmath>

#include "program/random.h"
#include "program/stored.h"
#include "program/vectorised.h"

namespace gpufuzz {
namespace {

/// Stores `count` elements, each of which `draw` makes from the generator.
template <class Stored, class Draw>
void store_drawn(uint64_t seed, int64_t count, uint8_t* target, Draw draw) {
  vectorised([=] {
    Random random(seed);
    for (int64_t i = 0; i < count; ++i) {
      store_as(static_cast<Stored>(draw(random)), target, i);
    }
  });
}

/// The same for one of `points` steps, which `value_at` turns into an element.
template <class Stored, class ValueAt>
void store_steps(uint64_t seed, int64_t count, uint8_t* target, uint64_t points, ValueAt value_at) {
  if (points > 0 && points <= UINT32_MAX) {
    return store_drawn<Stored>(seed, count, target, [=](Random& random) {
      return value_at(random.below_narrow(static_cast<uint32_t>(points)));
    });
  }
  Random random(seed);
  for (int64_t i = 0; i < count; ++i) {
    // The whole range of i64 has 2^64 points, which wraps to 0.
    const uint64_t index = points > 0 ? random.below(points) : random.next();
    store_as(static_cast<Stored>(value_at(index)), target, i);
  }
}

template <class Stored>
void store_seeded(const Seeded& data, int64_t count, uint8_t* target) {
  if constexpr (!std::is_integral_v<Stored>) {
    const double low = data.low.real;
    const double width = data.high.real - low;
    const double step = data.step;
    if (step == 0) {
      return store_drawn<Stored>(data.seed, count, target,
                                 [=](Random& random) { return low + width * random.unit(); });
    }
    store_steps<Stored>(data.seed, count, target, static_cast<uint64_t>(width / step) + 1,
                        [=](uint64_t index) { return low + step * static_cast<double>(index); });
  } else {
    const auto low = static_cast<uint64_t>(data.low.integer);
    const auto step = static_cast<uint64_t>(data.step);
    store_steps<Stored>(data.seed, count, target,
                        (static_cast<uint64_t>(data.high.integer) - low) / step + 1,
                        [=](uint64_t index) { return low + step * index; });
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
    return with_stored_type(type.dtype, [&]<class Stored>(Stored) {
      store_seeded<Stored>(*seeded, type.elements(), target);
    });
  }
  for (const Number& value : std::get<Literal>(data).values) {
    store_element(value, type.dtype, target);
    target += size_of(type.dtype);
  }
}

}  // namespace gpufuzz
