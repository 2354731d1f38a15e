#pragma once

#include <cstring>

#include "program/types.h"

// Elements as they travel to and from a worker, for loops that look at the type only once.
namespace gpufuzz {

/// Calls `visit` with a zero of the C++ type in which elements of `dtype` are stored.
template <class Visit>
auto with_stored_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::I32:
      return visit(int32_t{});
    case DType::U32:
      return visit(uint32_t{});
    case DType::I64:
      return visit(int64_t{});
    case DType::F32:
      return visit(float{});
    case DType::F64:
      return visit(double{});
    default:
      return visit(uint8_t{});
  }
}

template <class Stored>
Stored load_as(const uint8_t* bytes, int64_t i) {
  Stored value{};
  std::memcpy(&value, bytes + i * sizeof value, sizeof value);
  return value;
}

template <class Stored>
void store_as(Stored value, uint8_t* bytes, int64_t i) {
  std::memcpy(bytes + i * sizeof value, &value, sizeof value);
}

}  // namespace gpufuzz
