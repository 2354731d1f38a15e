#include "generators/gmm.h"

#include <cmath>
#include <numbers>

#include "program/emitter.h"
#include "program/gradient.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Along axis 0. The gradient stops at the maximum: it cancels anyway, and at a tie it would be
/// undetermined.
Name log_sum_exp(Emitter& out, const Name& terms) {
  const Name peak =
      out.apply(Op::StopGradient, {out.apply(Op::Fold, {terms}, {.with = Combiner::Max})});
  const Name shifted =
      out.apply(Op::Sub, {terms, out.repeat(peak, 0, out.type_of(terms).shape[0])});
  const Name sum = out.apply(Op::Fold, {out.apply(Op::Exp, {shifted})});
  return out.apply(Op::Add, {out.apply(Op::Log, {sum}), peak});
}

Name scaled(Emitter& out, const Name& name, double factor) {
  return out.apply(Op::Mul, {name, out.fill(out.type_of(name), factor)});
}

/// For each element of a transposed factor, its place among the diagonal, the lower triangle by
/// column, and one zero after them.
Literal factor_layout(const GmmProblem& problem) {
  Literal places;
  int64_t next_below = problem.dimensions;
  for (int64_t column = 0; column < problem.dimensions; ++column) {
    for (int64_t row = 0; row < problem.dimensions; ++row) {
      const int64_t place = row == column  ? row
                            : row > column ? next_below++
                                           : problem.factor_count();
      places.values.push_back({.integer = place});
    }
  }
  return places;
}

/// The terms of the objective that no parameter changes.
double constant_terms(const GmmProblem& problem) {
  const auto d = static_cast<double>(problem.dimensions);
  const double freedom = d + problem.m + 1;
  double log_multivariate_gamma = d * (d - 1) / 4 * std::log(std::numbers::pi);
  for (int64_t j = 0; j < problem.dimensions; ++j) {
    int sign = 0;  // Plain lgamma writes the sign to a global, and generators run on threads.
    log_multivariate_gamma += lgamma_r((freedom - static_cast<double>(j)) / 2, &sign);
  }
  const double wishart =
      freedom * d * std::log(problem.gamma / std::numbers::sqrt2) - log_multivariate_gamma;
  return -static_cast<double>(problem.points) * d / 2 * std::log(2 * std::numbers::pi) -
         static_cast<double>(problem.components) * wishart;
}

Program gmm_objective(const GmmProblem& problem) {
  const DType dtype = problem.dtype;
  const int64_t d = problem.dimensions;
  const int64_t k = problem.components;
  const int64_t n = problem.points;
  Emitter out;
  const Name alphas = out.input({dtype, {k}}, problem.alphas, "alphas");
  const Name means = out.input({dtype, {k, d}}, problem.means, "means");
  const Name icf = out.input({dtype, {k, problem.factor_count()}}, problem.icf, "icf");
  const Name x = out.input({dtype, {n, d}}, problem.x, "x");
  const Name layout = out.input({DType::I32, {d * d}}, factor_layout(problem), "layout");

  const Name log_diagonal = out.apply(Op::Slice, {icf}, {.axis = 1, .stop = d});
  const Name below =
      out.apply(Op::Slice, {icf}, {.axis = 1, .start = d, .stop = problem.factor_count()});
  const Name entries =
      out.apply(Op::Concat, {out.apply(Op::Exp, {log_diagonal}), below}, {.axis = 1});
  const Name padded = out.apply(Op::Pad, {entries}, {.axis = 1, .after = 1});
  const Name factors = out.apply(
      Op::Reshape, {out.apply(Op::Gather, {padded, layout}, {.axis = 1})}, {.shape = {k, d, d}});
  const Name log_determinants = out.apply(Op::Fold, {log_diagonal}, {.axis = 1});

  const Name centred = out.apply(Op::Sub, {out.repeat(x, 0, k), out.repeat(means, 1, n)});
  const Name whitened = out.apply(Op::Matmul, {centred, factors});
  const Name distances =
      out.apply(Op::Fold, {out.apply(Op::Mul, {whitened, whitened})}, {.axis = 2});
  const Name weights = out.repeat(out.apply(Op::Add, {alphas, log_determinants}), 1, n);
  const Name terms = out.apply(Op::Add, {weights, scaled(out, distances, -0.5)});

  Name objective = out.total(log_sum_exp(out, terms));
  for (const Name& part : {scaled(out, log_sum_exp(out, alphas), -static_cast<double>(n)),
                           scaled(out, out.total(out.apply(Op::Mul, {entries, entries})),
                                  problem.gamma * problem.gamma / 2),
                           scaled(out, out.total(log_determinants), -problem.m),
                           out.fill({dtype, {}}, constant_terms(problem))}) {
    objective = out.apply(Op::Add, {objective, part});
  }
  out.rename(objective, "objective");
  out.block.push_back({Output{{"objective"}}});
  Program program{{}, std::move(out.block)};
  validate(program);
  return program;
}

}  // namespace

Case gmm_gradient(const GmmProblem& problem) {
  return differentiate({.program = gmm_objective(problem)}, {"alphas", "means", "icf"});
}

}  // namespace gpufuzz
