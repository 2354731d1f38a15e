#pragma once

#include <filesystem>

#include "program/case.h"

namespace gpufuzz {

/// A Gaussian mixture model with a Wishart prior, as in the ADBench benchmark.
struct GmmProblem {
  DType dtype = DType::F32;
  int64_t dimensions = 1;
  int64_t components = 1;
  int64_t points = 1;
  Data alphas;  ///< [components]
  Data means;   ///< [components, dimensions]
  Data icf;     ///< [components, factor_count()]: log-diagonals, then the lower triangle by column
  Data x;       ///< [points, dimensions]
  double gamma = 1;
  double m = 0;

  int64_t factor_count() const { return dimensions * (dimensions + 1) / 2; }
};

/// The ops that gmm_gradient() applies to floats.
constexpr Ops kGmmOps{Op::Neg,    Op::Exp,    Op::Log,        Op::Add,         Op::Sub,
                      Op::Mul,    Op::Div,    Op::Fill,       Op::Reshape,     Op::Transpose,
                      Op::Slice,  Op::Concat, Op::Pad,        Op::Broadcast,   Op::Fold,
                      Op::Gather, Op::Matmul, Op::ScatterAdd, Op::StopGradient};

/// The case with the outputs objective, d_alphas, d_means and d_icf.
Case gmm_gradient(const GmmProblem& problem);

/// Reads ADBench's text format. Throws InputError.
GmmProblem read_gmm(const std::filesystem::path& path, DType dtype);

}  // namespace gpufuzz
