#include "generators/partners.h"

#include <algorithm>
#include <numeric>

namespace gpufuzz {
namespace {

/// Compilers have rules of their own for the first few.
std::optional<Name> draw_constant(Builder& builder, const Type& type) {
  double value =
      builder.random.pick(std::array{0.0, 1.0, -1.0, 2.0, 0.5, -2.0, 3.0, 2.5, 7.0, 64.0});
  value = kSigned.has(type.dtype) ? value : std::abs(value);
  return builder.attempt(
      Op::Fill, {},
      {.dtype = type.dtype, .shape = type.shape, .value = Number::of(type.dtype, value)});
}

/// Eighths are exact, and tie with no other data.
std::optional<Name> draw_scalar(Builder& builder, const Type& type) {
  const double low = is_float(type.dtype) ? 0.625 : 1;
  const Seeded data{builder.random.below(100'000), Number::of(type.dtype, low),
                    Number::of(type.dtype, low + 2)};
  return builder.attempt(Op::Broadcast, {builder.add_input({type.dtype, {}}, data)},
                         {.shape = type.shape});
}

std::optional<Name> draw_row(Builder& builder, const Type& type) {
  const int64_t missing = builder.random.between(std::min<int64_t>(type.rank(), 1), type.rank());
  const Type row{type.dtype, {type.shape.begin() + missing, type.shape.end()}};
  Shape axes(row.shape.size());
  std::iota(axes.begin(), axes.end(), missing);
  return builder.attempt(Op::Broadcast, {builder.operand_of(row)},
                         {.shape = type.shape, .axes = axes});
}

std::optional<Name> draw_narrower(Builder& builder, const Type& type) {
  std::vector<DType> narrower = builder.options.backend.dtypes.values();
  std::erase_if(narrower, [&](DType dtype) {
    return is_float(dtype) == is_float(type.dtype) ? size_of(dtype) >= size_of(type.dtype)
                                                   : is_float(dtype);
  });
  if (narrower.empty()) {
    return std::nullopt;
  }
  return builder.attempt(Op::Cast,
                         {builder.operand_of({builder.random.pick(narrower), type.shape})},
                         {.dtype = type.dtype});
}

}  // namespace

Name draw_partner(Builder& builder, const Type& type) {
  Random& random = builder.random;
  std::optional<Name> partner;
  if (builder.options.backend.hints.has(Hint::Implicit) && type.dtype != DType::Bool &&
      random.chance(0.5)) {
    const auto draw = random.pick(std::array{draw_constant, draw_constant, draw_scalar, draw_scalar,
                                             draw_row, draw_narrower});
    builder.transaction([&] { return (partner = draw(builder, type)).has_value(); });
  }
  if (!partner) {
    return builder.operand_of(type);
  }
  builder.discard(*partner);  // As an output it would need an array of its own.
  return *partner;
}

}  // namespace gpufuzz
