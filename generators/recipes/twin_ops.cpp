// From https://github.com/cupy/cupy/issues/8079.

#include <algorithm>

#include "generators/alias.h"
#include "generators/recipes/recipes.h"

namespace gpufuzz::recipes {

/// One op on several arrays of one type. On different streams they meet in whatever the runtime
/// keeps for that op, such as a plan or a work area.
void twin_ops(Builder& builder) {
  Random& random = builder.random;
  const Op op = random.pick(std::array{Op::Fold, Op::Scan, Op::Sort, Op::Fft, Op::Fft, Op::Matmul,
                                       Op::ScatterAdd, Op::FoldSegments});
  Type type{draw_number_type(builder),
            {builder.options.elements.value_or(random.log_uniform(256, 40'000))}};
  const DTypes complex = dtypes_with(builder.options.backend, {Op::Fft}, kFloats);
  if (op == Op::Fft && !complex.empty()) {
    type = {random.pick(complex.values()), {type.shape[0] / 2 + 1, 2}};
    builder.palette.exact = false;
  } else if (op == Op::Matmul || random.chance(0.3)) {
    const int64_t rows = random.between(2, 64);
    type.shape = {rows, type.shape[0] / rows + 1};
  }
  const auto first = grow(builder, op, builder.add_input(type));
  if (!first) {
    return;
  }
  const Compute model = *builder.out.block.back().as<Compute>();
  Names others(random.between(1, 2));
  std::ranges::generate(others, [&] { return builder.add_input(type); });
  for (const Name& other : others) {
    Names operands = model.operands;
    operands[0] = other;
    builder.attempt(op, operands, model.attributes);
  }
  // An upload between two of them could wait for the first.
  Block& block = builder.out.block;
  std::stable_partition(block.begin(), block.end(), std::mem_fn(&Statement::is<Input>));
}

}  // namespace gpufuzz::recipes
