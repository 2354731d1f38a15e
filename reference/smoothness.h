#pragma once

#include <span>

#include "program/case.h"
#include "reference/array.h"

namespace gpufuzz {

/// Whether the op is differentiable at these operands, with room to spare.
bool is_smooth(const Compute& compute, std::span<const Array* const> operands, const Array& result);

}  // namespace gpufuzz
