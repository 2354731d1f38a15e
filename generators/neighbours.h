#pragma once

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// A validated case near `options.from`: with other stress, other sizes or more statements.
Case draw_neighbour(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
