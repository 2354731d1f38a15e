#pragma once

#include <optional>

#include "program/random.h"
#include "program/types.h"

namespace gpufuzz {

/// Mostly small, and often next to a size at which kernels change: 32, 256, 1024 or 65,536.
int64_t draw_extent(Random& random, int64_t at_most);

/// Of rank 0 to 4, sometimes empty; or, given `elements`, with exactly that many.
Shape draw_shape(Random& random, std::optional<int64_t> elements, int64_t at_most);

}  // namespace gpufuzz
