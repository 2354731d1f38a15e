#pragma once

#include <span>
#include <unordered_map>

#include "program/composites.h"

namespace gpufuzz {

/// Reverse-mode differentiation. `forward` is a validated case whose first output is a float
/// scalar. The result outputs that scalar, and for each float input x in `with_respect_to` its
/// gradient d_x. It is made of ordinary ops, with loops unrolled and no stress, so that any backend
/// can run it. Throws InputError.
Case differentiate(Case forward, const Names& with_respect_to);

/// A `gradient` statement, spelled out in ordinary ops.
struct BackwardPass {
  std::vector<Compute> varying;  ///< The ops before it that vary with its input.
  Block statements;
  /// The statements that copy a value into or out of a composite's body, with its allowance.
  std::unordered_map<Name, Allowance> crossings;
  Name result;
};

/// `before` is what precedes it in a validated block. Throws InputError.
BackwardPass backward_pass(std::span<const Statement> before, const Compute& gradient);

}  // namespace gpufuzz
