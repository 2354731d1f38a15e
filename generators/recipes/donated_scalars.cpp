// From https://github.com/jax-ml/jax/issues/39625.

#include <algorithm>

#include "generators/alias.h"
#include "generators/recipes/recipes.h"

namespace gpufuzz::recipes {

/// Many tiny inputs, and outputs that repeat a value or pass an input through.
void donated_scalars(Builder& builder) {
  Random& random = builder.random;
  const int64_t size = builder.options.statements.value_or(random.log_uniform(4, 18) + 6);
  const Type type{draw_number_type(builder),
                  random.chance(0.7) ? Shape{} : Shape{random.between(1, 3)}};
  Names values;
  for (int64_t count = std::max<int64_t>(size / 3, 2); count > 0; --count) {
    values.push_back(builder.add_input(type));
  }
  const Names inputs = values;
  for (int64_t count = random.between(0, size / 6 + 1); count > 0; --count) {
    const Op op = random.pick(std::array{Op::Add, Op::Sub, Op::Mul});
    if (const auto result = builder.attempt(op, {random.pick(values), random.pick(values)})) {
      values.insert(values.end(), inputs.size() / 2, *result);
    }
  }
  for (int64_t count = size - builder.size(); count > 0; --count) {
    builder.attempt(Op::Alias, {random.pick(values)});
  }
}

}  // namespace gpufuzz::recipes
