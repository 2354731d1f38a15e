#pragma once

#include "generators/options.h"
#include "program/random.h"

// The family `layers`: stacks of a neural network's layers on inexact floats, half of them halves.
namespace gpufuzz {

bool has_layers(const Capabilities& backend);
Program build_layers(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
