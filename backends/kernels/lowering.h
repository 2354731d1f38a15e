#pragma once

#include <span>

#include "backends/kernels/kernel.h"
#include "program/capabilities.h"

namespace gpufuzz::kernels {

/// An array that an op touches: its operands from 0 on, then its result, then its work areas.
using Slot = size_t;
constexpr Slot kResult = 3;
constexpr Slot kFirstWorkspace = 4;

/// Whoever runs it sets the kernel's pointers: `in` from `reads`, and `out` from `writes`.
struct Step {
  Kernel kernel;
  std::vector<Slot> reads;
  Slot writes = kResult;
};

struct Plan {
  std::vector<Type> workspaces;
  std::vector<Step> steps;  ///< Some may have no items.
};

/// The faults that builtin can plant here.
struct Flaws {
  bool skips_empty_fold = false;
  bool misses_last_carry = false;
};

/// Every op but `fft` and `gradient`.
Plan lower(const Compute& compute, std::span<const Type> operands, Flaws flaws = {});

/// Takes the ops and the arrays that these kernels lack out of a declaration.
void restrict_to_kernels(Capabilities& declared);

DType dtype_of(Element element);

}  // namespace gpufuzz::kernels
