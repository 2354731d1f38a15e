#pragma once

#include "program/capabilities.h"
#include "program/random.h"

namespace gpufuzz {

/// Small numbers, among which stand the values at which arithmetic on the type changes its ways.
/// The type is not bool.
Literal draw_extreme_data(Random& random, const Type& type, const Accuracy& accuracy);

}  // namespace gpufuzz
