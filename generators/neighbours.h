#pragma once

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// A validated case near `options.from`: with other stress, other sizes or more statements.
Case draw_neighbour(Random& random, const GeneratorOptions& options);

/// Gives the seeded inputs other seeds, unless that leaves the program undefined or blurred.
void redraw_data(Program& program, const GeneratorOptions& options, Random& random);

}  // namespace gpufuzz
