// From https://github.com/openxla/xla/issues/49121.

#include <algorithm>

#include "generators/alias.h"
#include "generators/recipes/recipes.h"

namespace gpufuzz::recipes {

/// A window into a window, which a compiler merges. Each start has to be clamped by itself.
void nested_windows(Builder& builder) {
  Random& random = builder.random;
  Name last = builder.add_input(
      {draw_number_type(builder), {builder.options.elements.value_or(random.between(6, 40))}});
  for (int64_t left = random.between(2, 3); left > 0; --left) {
    last = grow(builder, random.chance(0.8) ? Op::SliceAt : Op::UpdateAt, last).value_or(last);
  }
}

}  // namespace gpufuzz::recipes
