// Composites whose result at a place depends only on their operands at that place.

#include <limits>
#include <numbers>

#include "program/composites/term.h"

namespace gpufuzz::bodies {
namespace {

using std::numbers::pi;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr Calling kUnary{1, {}, Form::Elementwise, Indices::None, suggest_alike<1>};
constexpr Calling kBinary{2, {}, Form::Elementwise, Indices::None, suggest_alike<2>};
constexpr Calling kTernary{3, {}, Form::Elementwise, Indices::None, suggest_alike<3>};

template <int Low, int High>
Suggestion suggest_hundredths(Random& random, const Type& near) {
  return {
      {{near, Seeded{random.below(100'000), {.real = Low / 100.0}, {.real = High / 100.0}, 0}}}};
}
template <int Low, int High>
constexpr Calling kOnHundredths{
    1, {}, Form::Elementwise, Indices::None, suggest_hundredths<Low, High>};

Suggestion suggest_shift(Random& random, const Type& near) {
  return {{{near}, {near, Seeded{random.below(100'000), {}, {.integer = 6}}}}};
}
constexpr Calling kShift{2, {}, Form::Elementwise, Indices::Second, suggest_shift};

/// A count that is negative, or whose power does not fit the type, reads outside the table.
Term power_of_two(const Term& count) {
  const DType dtype = count.type().dtype;
  const int bits = std::bit_width(static_cast<uint64_t>(highest_of(dtype)));
  const Term one{count.out, count.out->fill({dtype, {1}}, 1)};
  Term table = one;
  for (int have = 1; have < bits; have *= 2) {
    const Term more = table.part(0, 0, std::min(have, bits - have));
    table = table(Op::Concat, {more * std::ldexp(1.0, have)});
  }
  return table.taken(count.to(DType::I64).reshaped({count.type().elements()}), 0)
      .reshaped(count.type().shape);
}

Term rounds_up(const Term& x, const Term& y) {
  const Term rest = x % y;
  return differ(rest, 0) & differ(rest < 0, y < 0);
}
Term floor_divide(const Term& x, const Term& y) {
  return x / y - rounds_up(x, y).to(x.type().dtype);
}
Term truncate(const Term& x) { return select(x < 0, -floor(-x), floor(x)); }
Term sigmoid(const Term& x) { return 1 / (1 + exp(-x)); }
Term softplus(const Term& x) { return log(1 + exp(x)); }
Term relu6(const Term& x) { return min(max(x, 0), 6); }
Term arcsine(const Term& x) { return (x / sqrt((1 - x) * (1 + x)))(Op::Atan); }
Term leaky_exponential(const Term& x, double scale) {
  return select(x > 0, x, scale * (exp(min(x, 0) / scale) - 1));
}

Term round_to_even(const BodyCall& c) {
  const Term below = floor(c.x);
  const Term half = below + 0.5;
  const Term is_odd = differ(below, 2 * floor(below * 0.5));
  return select(differ(c.x, below) & ((c.x > half) | (equal(c.x, half) & is_odd)), below + 1,
                below);
}

Term gelu_by_tanh(const BodyCall& c) {
  const Term inner = std::sqrt(2 / pi) * (c.x + 0.044715 * square(c.x) * c.x);
  return 0.5 * c.x * (1 + inner(Op::Tanh));
}

Term log_add_exp(const BodyCall& c) {
  const Term larger = constant(max(constant(c.x), constant(c.y)));
  return larger + log(exp(c.x - larger) + exp(c.y - larger));
}

}  // namespace

std::vector<Composite> elementwise() {
  using C = const BodyCall&;
  return {
      {"relu", kSigned, kUnary, kAsItsBody, [](C c) { return max(c.x, 0); }},
      {"relu6", kFloats, kUnary, kAsItsBody, [](C c) { return relu6(c.x); }},
      {"leaky_relu", kFloats, kUnary, kAsItsBody,
       [](C c) { return select(c.x > 0, c.x, c.x * 0.25); }},
      {"hard_tanh", kFloats, kUnary, kAsItsBody, [](C c) { return min(max(c.x, -1), 1); }},
      {"hard_shrink", kFloats, kUnary, kIfFinite,
       [](C c) { return select(abs(c.x) > 0.5, c.x, 0); }},
      {"soft_shrink", kFloats, kUnary, kIfFinite,
       [](C c) { return c.x - min(max(c.x, -0.5), 0.5); }},
      {"clamp", kNumbers, kTernary, kAsItsBody, [](C c) { return min(max(c.x, c.y), c.z); }},
      {"sign", kSigned, kUnary, kIfFinite,
       [](C c) { return (c.x > 0).to(c.x.type().dtype) - (c.x < 0).to(c.x.type().dtype); }},
      {"square", kNumbers, kUnary, kAsItsBody, [](C c) { return square(c.x); }},
      {"ceil", kFloats, kUnary, kAsItsBody, [](C c) { return -floor(-c.x); }},
      {"trunc", kFloats, kUnary, kAsItsBody, [](C c) { return truncate(c.x); }},
      {"frac", kFloats, kUnary, kIfFinite, [](C c) { return c.x - truncate(c.x); }},
      {"round", kFloats, kUnary, kAsItsBody, round_to_even},
      {"is_nan", kFloats, kUnary, kAsItsBody, [](C c) { return is_nan(c.x); }},
      {"is_inf", kFloats, kUnary, kAsItsBody, [](C c) { return equal(abs(c.x), kInfinity); }},
      {"is_finite", kFloats, kUnary, kAsItsBody, [](C c) { return abs(c.x) < kInfinity; }},
      {"finite_or_zero", kFloats, kUnary, kAsItsBody,
       [](C c) { return select(abs(c.x) < kInfinity, c.x, 0); }},
      {"fmax", kFloats, kBinary, kAsItsBody,
       [](C c) { return select(is_nan(c.y) | (c.x > c.y), c.x, c.y); }},
      {"fmin", kFloats, kBinary, kAsItsBody,
       [](C c) { return select(is_nan(c.y) | (c.x < c.y), c.x, c.y); }},
      {"floor_div", kIntegers, kBinary, kAsItsBody, [](C c) { return floor_divide(c.x, c.y); }},
      {"mod", kIntegers, kBinary, kAsItsBody,
       [](C c) { return c.x % c.y + select(rounds_up(c.x, c.y), c.y, 0); }},
      {"shift_left", kIntegers, kShift, kAsItsBody, [](C c) { return c.x * power_of_two(c.y); }},
      {"shift_right", kIntegers, kShift, kAsItsBody,
       [](C c) { return floor_divide(c.x, power_of_two(c.y)); }},
      {"logical_xor", kNumbers, kBinary, kAsItsBody,
       [](C c) { return differ(differ(c.x, 0), differ(c.y, 0)); }},
      {"add_product", kSigned, kTernary, kIfFinite, [](C c) { return c.x + c.y * c.z; }},
      {"lerp", kFloats, kTernary, kStable, [](C c) { return c.x + c.z * (c.y - c.x); }},
      {"reciprocal", kFloats, kUnary, kFunction, [](C c) { return 1 / c.x; }},
      {"rsqrt", kFloats, kUnary, kFunction, [](C c) { return 1 / sqrt(c.x); }},
      {"pow", kFloats, kBinary, kFunction, [](C c) { return exp(c.y * log(c.x)); }},
      {"hypot", kFloats, kBinary, kFunction, [](C c) { return sqrt(square(c.x) + square(c.y)); }},
      {"exp2", kFloats, kUnary, kFunction, [](C c) { return exp(c.x * std::numbers::ln2); }},
      {"expm1", kFloats, kUnary, kFunction, [](C c) { return exp(c.x) - 1; }},
      {"log2", kFloats, kUnary, kFunction, [](C c) { return log(c.x) * std::numbers::log2e; }},
      {"log10", kFloats, kUnary, kFunction, [](C c) { return log(c.x) * std::numbers::log10e; }},
      {"log1p", kFloats, kUnary, kFunction, [](C c) { return log(1 + c.x); }},
      {"log_add_exp", kFloats, kBinary, kFunction, log_add_exp},
      {"xlogy", kFloats, kBinary, kFunction, [](C c) { return c.x * log(c.y); }},
      {"tan", kFloats, kUnary, kFunction, [](C c) { return c.x(Op::Sin) / c.x(Op::Cos); }},
      {"sinc", kFloats, kUnary, kFunction, [](C c) { return (c.x * pi)(Op::Sin) / (c.x * pi); }},
      {"asin", kFloats, kOnHundredths<-95, 95>, kFunction, [](C c) { return arcsine(c.x); }},
      {"acos", kFloats, kOnHundredths<-95, 95>, kFunction,
       [](C c) { return pi / 2 - arcsine(c.x); }},
      {"sinh", kFloats, kUnary, kFunction, [](C c) { return (exp(c.x) - exp(-c.x)) * 0.5; }},
      {"cosh", kFloats, kUnary, kFunction, [](C c) { return (exp(c.x) + exp(-c.x)) * 0.5; }},
      {"asinh", kFloats, kUnary, kFunction, [](C c) { return log(c.x + sqrt(square(c.x) + 1)); }},
      {"acosh", kFloats, kOnHundredths<105, 900>, kFunction,
       [](C c) { return log(c.x + sqrt(square(c.x) - 1)); }},
      {"atanh", kFloats, kOnHundredths<-95, 95>, kFunction,
       [](C c) { return 0.5 * log((1 + c.x) / (1 - c.x)); }},
      {"erfc", kFloats, kUnary, kFunction, [](C c) { return 1 - c.x(Op::Erf); }},
      {"sigmoid", kFloats, kUnary, kFunction, [](C c) { return sigmoid(c.x); }},
      {"logit", kFloats, kOnHundredths<5, 95>, kFunction, [](C c) { return log(c.x / (1 - c.x)); }},
      {"log_sigmoid", kFloats, kUnary, kFunction, [](C c) { return -softplus(-c.x); }},
      {"softplus", kFloats, kUnary, kFunction, [](C c) { return softplus(c.x); }},
      {"softsign", kFloats, kUnary, kFunction, [](C c) { return c.x / (1 + abs(c.x)); }},
      {"silu", kFloats, kUnary, kFunction, [](C c) { return c.x * sigmoid(c.x); }},
      {"mish", kFloats, kUnary, kFunction, [](C c) { return c.x * softplus(c.x)(Op::Tanh); }},
      {"elu", kFloats, kUnary, kFunction, [](C c) { return leaky_exponential(c.x, 1); }},
      {"celu", kFloats, kUnary, kFunction, [](C c) { return leaky_exponential(c.x, 2); }},
      {"gelu", kFloats, kUnary, kFunction,
       [](C c) { return 0.5 * c.x * (1 + (c.x * std::sqrt(0.5))(Op::Erf)); }},
      {"gelu_tanh", kFloats, kUnary, kFunction, gelu_by_tanh},
      {"hard_sigmoid", kFloats, kUnary, kFunction, [](C c) { return relu6(c.x + 3) / 6; }},
      {"hard_swish", kFloats, kUnary, kFunction, [](C c) { return c.x * relu6(c.x + 3) / 6; }},
  };
}

}  // namespace gpufuzz::bodies
