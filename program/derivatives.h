#pragma once

#include <optional>

#include "program/emitter.h"

namespace gpufuzz {

/// Emits the statements that give one operand's share of the gradient of an op, from `gradient`,
/// that of its result. Nothing if the result does not vary with that operand. Throws InputError
/// for a running minimum or maximum, a sort or a gradient, which have no rule.
std::optional<Name> pull_back(Emitter& out, const Compute& compute, size_t operand,
                              const Name& gradient);

}  // namespace gpufuzz
