#pragma once

#include <algorithm>
#include <cstdint>

#include "program/names.h"

namespace gpufuzz {

enum class DType : uint8_t { Bool, U8, I8, I16, I32, U32, I64, F16, BF16, F32, F64 };
using DTypes = EnumSet<DType>;

enum class Domain : uint8_t { Truth, Unsigned, Signed, Real };

/// All that is declared of an element type. The constructor is there so that no trait can be left
/// out. Its range follows from these.
struct ElementType {
  constexpr ElementType(DType its_dtype, std::string_view its_name, Domain its_domain, int its_size,
                        int its_precision, DType its_computed_in)
      : dtype(its_dtype),
        name(its_name),
        domain(its_domain),
        size(its_size),
        precision(its_precision),
        computed_in(its_computed_in) {}

  DType dtype;
  std::string_view name;
  Domain domain;
  int size;           ///< In bytes.
  int precision;      ///< The bits of its magnitude; of a float, those of its significand.
  DType computed_in;  ///< The type in which a processor does its arithmetic.
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {DType::Bool, "bool", Domain::Truth, 1, 1, DType::Bool},
    {DType::U8, "u8", Domain::Unsigned, 1, 8, DType::U8},
    {DType::I8, "i8", Domain::Signed, 1, 7, DType::I8},
    {DType::I16, "i16", Domain::Signed, 2, 15, DType::I16},
    {DType::I32, "i32", Domain::Signed, 4, 31, DType::I32},
    {DType::U32, "u32", Domain::Unsigned, 4, 32, DType::U32},
    {DType::I64, "i64", Domain::Signed, 8, 63, DType::I64},
    {DType::F16, "f16", Domain::Real, 2, 11, DType::F32},
    {DType::BF16, "bf16", Domain::Real, 2, 8, DType::F32},
    {DType::F32, "f32", Domain::Real, 4, 24, DType::F32},
    {DType::F64, "f64", Domain::Real, 8, 53, DType::F64},
});

constexpr const ElementType& traits_of(DType dtype) {
  return kElementTypes.at(static_cast<size_t>(dtype));
}
static_assert(std::all_of(kElementTypes.begin(), kElementTypes.end(),
                          [](const ElementType& row) { return &traits_of(row.dtype) == &row; }));

template <>
struct Spelling<DType> {
  static constexpr std::string_view kWhat = "type";
  static constexpr auto kNames = [] {
    std::array<std::string_view, kElementTypes.size()> names;
    std::transform(kElementTypes.begin(), kElementTypes.end(), names.begin(),
                   [](const ElementType& row) { return row.name; });
    return names;
  }();
};

constexpr DTypes dtypes_in(Domain domain) {
  DTypes dtypes;
  for (const ElementType& row : kElementTypes) {
    if (row.domain == domain) {
      dtypes.insert(row.dtype);
    }
  }
  return dtypes;
}

constexpr DTypes kFloats = dtypes_in(Domain::Real);
constexpr DTypes kIntegers = dtypes_in(Domain::Signed) | dtypes_in(Domain::Unsigned);
constexpr DTypes kSigned = dtypes_in(Domain::Signed) | kFloats;
constexpr DTypes kNumbers = kIntegers | kFloats;
constexpr DTypes kBits = kIntegers | dtypes_in(Domain::Truth);
constexpr DTypes kEveryDType = kBits | kFloats;

/// What indices, lengths and starts may be.
constexpr DTypes kIndexTypes{DType::I32, DType::I64};
/// Those that a runtime of plain kernels is expected to have.
constexpr DTypes kBasicDTypes{DType::Bool, DType::U8,  DType::I32, DType::U32,
                              DType::I64,  DType::F32, DType::F64};

constexpr bool is_float(DType dtype) { return kFloats.has(dtype); }
/// Whether it is a float that is only stored in its own format, and computed in a wider one.
constexpr bool is_half(DType dtype) { return traits_of(dtype).computed_in != dtype; }
constexpr int64_t size_of(DType dtype) { return traits_of(dtype).size; }

/// The ends of the range of an integer type, or of bool.
constexpr int64_t highest_of(DType dtype) {
  return static_cast<int64_t>((uint64_t{1} << traits_of(dtype).precision) - 1);
}
constexpr int64_t lowest_of(DType dtype) { return kSigned.has(dtype) ? -highest_of(dtype) - 1 : 0; }

/// The figures of a binary floating-point type, as std::numeric_limits names them.
struct FloatFormat {
  explicit FloatFormat(DType dtype);

  int precision;
  double epsilon;
  double max;
  double min;
  double denorm_min;
};

/// The element of a float type that is nearest to `value`. A half is rounded by way of f32.
double nearest_real(double value, DType dtype);

/// Between an element of a half type and its bits.
uint16_t bits_of_half(double element, DType dtype);
double half_from_bits(uint16_t bits, DType dtype);

}  // namespace gpufuzz
