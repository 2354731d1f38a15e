#include "generators/layers.h"

#include "generators/gradients.h"
#include "program/composites.h"

namespace gpufuzz {
namespace {

/// The share of cases whose gradients may be blurred. With halves, worst-case radii hide nearly any
/// finite error in those of attention and the norms, but not a NaN.
constexpr double kBlurredShare = 0.005;

/// The backend's composites that round, and that are elementwise or are not.
std::vector<Op> rounding_composites(const Capabilities& backend, bool elementwise) {
  std::vector<Op> ops = (Ops::all() - core_ops()).values();
  std::erase_if(ops, [&](Op op) {
    return signature_of(op).arithmetic != Arithmetic::Approximate ||
           is_elementwise(op) != elementwise || dtypes_with(backend, {op}, kFloats).empty();
  });
  return ops;
}

void stack_layers(Builder& builder, const std::vector<Op>& layers, int64_t depth) {
  Random& random = builder.random;
  std::vector<Op> between = rounding_composites(builder.options.backend, true);
  between.insert(between.end(), between.size() / 4 + 1, Op::Add);
  Name last = builder.add_input(builder.draw_type());
  bool after_layer = false;
  for (int64_t tries = 8 * depth; depth > 0 && tries > 0; --tries) {
    const bool is_layer = !after_layer || random.chance(0.5);
    if (const auto next = grow(builder, random.pick(is_layer ? layers : between), last)) {
      last = *next;
      after_layer = is_layer;
      --depth;
    }
  }
}

}  // namespace

bool has_layers(const Capabilities& backend) {
  return !rounding_composites(backend, false).empty() &&
         !dtypes_with(backend, {Op::Add}, kFloats).empty();
}

Program build_layers(Random& random, const GeneratorOptions& options) {
  const DTypes floats = dtypes_with(options.backend, {Op::Add}, kFloats);
  const DTypes halves = floats - kBasicDTypes;
  const std::vector<Op> layers = rounding_composites(options.backend, false);
  std::vector<Op> blurring = layers;
  std::erase_if(blurring, [](Op op) {
    return !composite_of(op).allowance.normwise || signature_of(op).arity < 3;
  });
  // A compiler gets through too few cases for so small a share to mean anything.
  const bool may_blur = !halves.empty() && !blurring.empty() && options.backend.pack == 0 &&
                        random.chance(kBlurredShare);
  Palette palette{.dtypes = {random.pick((may_blur ? halves : floats).values())},
                  .exact = false,
                  .differentiable = true,
                  .largest = options.elements ? 2 * *options.elements + 64 : 4200,
                  .off_centre = may_blur || random.chance(0.25)};
  const bool differentiates =
      !dtypes_with(options.backend, {Op::Gradient}, palette.dtypes).empty() &&
      (may_blur || random.chance(0.5));
  for (int tries = differentiates ? 4 : 0; tries > 0; --tries) {
    Builder builder(random, options, palette);
    stack_layers(builder, may_blur ? blurring : layers, may_blur ? 1 : random.between(1, 2));
    if (auto program = finish_with_gradients(
            builder, may_blur ? Differentiation::NativeEvenIfBlurred : Differentiation::Native)) {
      return std::move(*program);
    }
  }
  palette.differentiable = false;
  palette.op_by_op = options.backend.op_by_op;
  Builder builder(random, options, palette);
  stack_layers(builder, layers,
               options.statements ? *options.statements / 2 + 1
                                  : random.between(1, palette.op_by_op ? 12 : 4));
  return builder.finish();
}

}  // namespace gpufuzz
