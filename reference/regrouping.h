#pragma once

#include <span>

#include "program/capabilities.h"
#include "reference/array.h"

namespace gpufuzz {

/// Widens the result of an op by what a compiler can lose when it regroups that op with the sums
/// that made its operands, and notes in it what later ops need for the same.
void allow_for_regrouping(const Compute& compute, std::span<const SharedArray> operands,
                          const Accuracy& accuracy, Array& result);

}  // namespace gpufuzz
