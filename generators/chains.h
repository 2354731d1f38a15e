#pragma once

#include "generators/options.h"
#include "program/random.h"

// The family `chain`: what a compiler makes one kernel of. A few producers lead into a reduction,
// and a few consumers follow it.
namespace gpufuzz {

bool has_chains(const Capabilities& backend);
Program build_chain(Random& random, const GeneratorOptions& options);

}  // namespace gpufuzz
