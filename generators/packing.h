#pragma once

#include "generators/families.h"

namespace gpufuzz {

/// One program of the family; where the options or the backend ask for that, several independent
/// ones.
Program build_packed(const Family& family, Random& random, const GeneratorOptions& options);

/// The family's share of a campaign's cases on that backend.
int weight_on(const Capabilities& backend, const Family& family);

}  // namespace gpufuzz
