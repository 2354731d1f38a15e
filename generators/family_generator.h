#pragma once

#include <rapidcheck/Gen.h>

#include <string_view>

#include "generators/families.h"

namespace gpufuzz {

/// The family's cases, with stress. They do not shrink: RapidCheck's shrinker runs a candidate once
/// and accepts any failure, which suits neither flaky failures nor a fixed kind.
rc::Gen<Case> family_generator(const Family& family, const GeneratorOptions& options);

}  // namespace gpufuzz
