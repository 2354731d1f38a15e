#pragma once

#include "program/capabilities.h"
#include "program/random.h"

namespace gpufuzz {

/// Adds those of kCallingHints that the backend has, where they can have an effect.
void add_calling_hints(Program& program, const Capabilities& backend, Random& random);

}  // namespace gpufuzz
