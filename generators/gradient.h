#pragma once

#include "program/case.h"

namespace gpufuzz {

/// Reverse-mode differentiation. `forward` is a validated case whose first output is a float
/// scalar. The result outputs that scalar, and for each float input x in `with_respect_to` its
/// gradient d_x. It is made of ordinary ops, with loops unrolled and no stress, so that any backend
/// can run it. Throws InputError.
Case differentiate(Case forward, const Names& with_respect_to);

}  // namespace gpufuzz
