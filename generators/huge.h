#pragma once

#include "generators/options.h"
#include "program/random.h"

// The family `huge`: arrays of more than 2^31 or 2^32 elements, checked at probe positions.
namespace gpufuzz {

bool has_room_for_huge(const Capabilities& backend);
Program build_huge(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
