#pragma once

#include <rapidcheck/Gen.h>

#include <iosfwd>

#include "generators/families.h"

namespace gpufuzz {

/// The family's cases, with stress. RapidCheck's size scales their statements and their extents,
/// and they shrink through the passes in passes/. A campaign uses the reducer for that instead,
/// because RapidCheck's shrinker runs a candidate once and accepts any failure.
rc::Gen<Case> family_generator(const Family& family, const GeneratorOptions& options);

/// Cases that stay close to `options.from`.
rc::Gen<Case> neighbour_generator(const GeneratorOptions& options);

/// RapidCheck prints a counterexample with this, in the text format.
void showValue(const Case& shown, std::ostream& out);  // NOLINT(readability-identifier-naming)

}  // namespace gpufuzz
