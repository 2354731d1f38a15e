#pragma once

#include <span>

#include "reference/compare.h"

// Radii grow through a deep inexact program until nothing is determined. Where a backend runs op by
// op, each op can be judged from the operands that the runtime itself produced.
namespace gpufuzz {

/// The validated program with each inexact value outside its loops as an output. Nothing if it has
/// a gradient, whose radius has to cover other formulas of the true values.
std::optional<Program> with_inexact_outputs(const Program& program, const Accuracy& accuracy);

/// What a runtime that rounds to nearest would hold, as an exact array. Undetermined elements stay.
SharedArray as_rounded(const Array& array);

/// What such a program's outputs would be held to, if the runtime rounded to nearest.
Expected expect_op_by_op(const Program& program, const Accuracy& accuracy, size_t data_set);

/// The first output, in the order of evaluation, that is wrong for the outputs before it.
std::optional<Mismatch> compare_op_by_op(const Program& program, const Accuracy& accuracy,
                                         size_t data_set, std::span<const uint8_t> bytes);

}  // namespace gpufuzz
