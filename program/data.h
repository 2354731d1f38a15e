#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "program/types.h"

namespace gpufuzz {

/// Elements drawn uniformly from low, low + step, ... up to high; with a step of 0, from every
/// float between them. Element i depends on the seed and i alone.
struct Seeded {
  uint64_t seed = 0;
  Number low;
  Number high;
  double step = 1;

  bool operator==(const Seeded&) const = default;
};

/// Every element, in row-major order.
struct Literal {
  std::vector<Number> values;

  bool operator==(const Literal&) const = default;
};

using Data = std::variant<Seeded, Literal>;

/// Whole numbers in the range that the text format assumes where none is given.
Seeded default_data(DType dtype, uint64_t seed);

/// Throws InputError if the data cannot fill an array of the type.
void check_data(const Data& data, const Type& type);

/// Appends the elements of the array to `bytes`.
void append_data(const Data& data, const Type& type, Bytes& bytes);

}  // namespace gpufuzz
