#include "reference/regrouping.h"

#include "reference/ball.h"

namespace gpufuzz {
namespace {

Terms terms_of(const Array& array) {
  if (array.terms) {
    return *array.terms;
  }
  Terms terms{0, array.radii.empty() ? kUndetermined : 0};
  for (const double value : array.reals) {
    if (value != 0 && std::isfinite(value)) {
      terms.reach = std::max(terms.reach, std::abs(value));
      terms.grain =
          std::min(terms.grain, std::ldexp(1.0, std::ilogb(value) + 1 - significant_bits(value)));
    }
  }
  return terms;
}

bool adds_up_elements(const Compute& compute) {
  return signature_of(compute.op).arithmetic == Arithmetic::Sum &&
         compute.attributes.with == Combiner::Add;
}

/// How many times one element of the result can take in the largest term.
double most_terms(const Compute& compute, std::span<const SharedArray> operands) {
  const Shape& shape = operands.front()->type.shape;
  int64_t count = compute.op == Op::Matmul       ? shape.back()
                  : compute.op == Op::ScatterAdd ? operands[1]->size()
                  : compute.op == Op::Stencil    ? 0
                                                 : shape[compute.attributes.axis];
  for (const int64_t weight : compute.attributes.weights) {
    count += std::abs(weight);
  }
  return static_cast<double>(std::max<int64_t>(count, 1));
}

/// In a * c + b * c both products may happen to be exact, where (a + b) * c rounds twice. If the
/// result is exact too, then so is the sum or product that it has as a factor.
void allow_for_factoring(const Rounding& rounding, Array& result) {
  for (size_t i = 0; i < result.radii.size(); ++i) {
    if (result.radii[i] > 0 && std::isfinite(result.reals[i])) {
      result.radii[i] += rounding.relative * (std::abs(result.reals[i]) + result.radii[i]);
    }
  }
}

}  // namespace

void allow_for_regrouping(const Compute& compute, std::span<const SharedArray> operands,
                          const Accuracy& accuracy, Array& result) {
  const bool sums = compute.op == Op::Add || compute.op == Op::Sub;
  const bool multiplies = compute.op == Op::Mul || compute.op == Op::Matmul;
  const bool transparent = signature_of(compute.op).arithmetic == Arithmetic::Passes;
  const bool after_sum = std::ranges::any_of(operands, [](auto& x) { return bool(x->terms); });
  if (!is_float(result.type.dtype)) {
    return;
  }
  const Rounding rounding(result.type.dtype, Op::Add, accuracy);
  if (sums || multiplies || adds_up_elements(compute)) {
    allow_for_factoring(rounding, result);
  }
  if (!(sums || adds_up_elements(compute) || (after_sum && (multiplies || transparent)))) {
    return;
  }
  Terms terms = multiplies ? Terms{1, 1} : Terms{0, kUndetermined};
  for (const SharedArray& operand : operands) {
    if (is_float(operand->type.dtype)) {
      const auto [reach, grain] = terms_of(*operand);
      terms.reach = multiplies    ? terms.reach * reach
                    : transparent ? std::max(terms.reach, reach)
                                  : terms.reach + reach;
      terms.grain =
          multiplies && terms.reach > 0 ? terms.grain * grain : std::min(terms.grain, grain);
    }
  }
  terms.reach *= adds_up_elements(compute) ? most_terms(compute, operands) : 1;
  result.terms = terms;
  if (after_sum && !transparent && terms.reach > std::ldexp(terms.grain, rounding.precision)) {
    for (int64_t i = 0; i < result.size(); ++i) {
      result.set_radius(i, result.radius(i) + 2 * rounding.relative * terms.reach);
    }
  }
}

}  // namespace gpufuzz
