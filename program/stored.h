#pragma once

#include <cstring>
#include <stdexcept>

#include "program/types.h"

// Elements as they travel to and from a worker, for loops that look at the type only once.
namespace gpufuzz {

/// An element of a half type, which C++20 does not have.
template <DType Half>
class StoredHalf {
 public:
  StoredHalf() = default;
  explicit StoredHalf(double value) : bits_(bits_of_half(nearest_real(value, Half), Half)) {}
  explicit operator double() const { return half_from_bits(bits_, Half); }
  explicit operator int64_t() const { return static_cast<int64_t>(half_from_bits(bits_, Half)); }

 private:
  uint16_t bits_;
};

/// Calls `visit` with a zero of the C++ type in which elements of `dtype` are stored.
template <class Visit>
auto with_stored_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Bool:
    case DType::U8:
      return visit(uint8_t{});
    case DType::I8:
      return visit(int8_t{});
    case DType::I16:
      return visit(int16_t{});
    case DType::I32:
      return visit(int32_t{});
    case DType::U32:
      return visit(uint32_t{});
    case DType::I64:
      return visit(int64_t{});
    case DType::F16:
      return visit(StoredHalf<DType::F16>{});
    case DType::BF16:
      return visit(StoredHalf<DType::BF16>{});
    case DType::F32:
      return visit(float{});
    case DType::F64:
      return visit(double{});
  }
  throw std::logic_error("no such element type");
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
