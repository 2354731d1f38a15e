#include "generators/families.h"

#include <algorithm>

#include "generators/alias.h"
#include "generators/builder.h"
#include "generators/chains.h"
#include "generators/gmm.h"
#include "generators/gradients.h"
#include "generators/huge.h"
#include "generators/ingredients.h"
#include "generators/layers.h"
#include "generators/recipes/recipes.h"
#include "generators/stress_plan.h"
#include "program/case_limits.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

bool has_add(const Capabilities& backend) {
  return !dtypes_with(backend, {Op::Add}, kNumbers).empty();
}

Program build_dag(Random& random, const GeneratorOptions& options) {
  Builder builder(random, options, draw_palette(random, options, Ops::all(), kEveryDType));
  grow_to(builder, draw_size(random, options, 60));
  return builder.finish();
}

/// Short arrays, so that an op is often defined on all of their elements.
Program build_extreme(Random& random, const GeneratorOptions& options) {
  Palette palette = draw_palette(random, options, Ops::all(), kEveryDType);
  palette.extreme = true;
  // On the data of any other family, all elements of their results would be equal.
  for (const char* name : {"is_nan", "is_inf", "is_finite"}) {
    if (const Op op = parse_named<Op>(name); !dtypes_with(options.backend, {op}, kFloats).empty()) {
      palette.ops.insert(op);
    }
  }
  palette.largest = options.elements ? palette.largest : random.pick(std::array{4, 8, 40});
  Builder builder(random, options, palette);
  grow_to(builder, draw_size(random, options, 30));
  return builder.finish();
}

/// A few ops on arrays of up to the most elements that the reference holds. Time grows with size,
/// so the largest are rare.
Program build_large(Random& random, const GeneratorOptions& options) {
  const double doublings = std::log2(limits::kArrayElements / Palette().largest);
  const double wanted =
      static_cast<double>(Palette().largest) * std::exp2(doublings * std::pow(random.unit(), 8));
  GeneratorOptions large = options;
  large.elements = options.elements.value_or(static_cast<int64_t>(wanted) + 1);
  Palette palette =
      draw_palette(random, large, core_ops() - Ops{Op::Sort, Op::Fft, Op::Matmul}, kEveryDType);
  palette.largest = std::min(palette.largest, limits::kArrayElements);
  Builder builder(random, large, palette);
  const Name first = builder.add_input(builder.draw_type());
  const Name result = grow(builder, random.pick(palette.ops.values()), first).value_or(first);
  builder.attempt(Op::Add, {result, result});
  return builder.finish();
}

bool has_gmm(const Capabilities& backend) {
  return backend.dtypes.has(DType::I32) &&
         !dtypes_with(backend, kGmmOps, kFloats & kBasicDTypes).empty();
}

Program build_gmm(Random& random, const GeneratorOptions& options) {
  // With one component, the gradient of its weight is a sum that cancels to nothing.
  GmmProblem problem{
      random.pick(dtypes_with(options.backend, kGmmOps, kFloats & kBasicDTypes).values()),
      random.between(1, 4), random.between(2, 6)};
  const int64_t per_point = problem.dimensions * problem.components;
  problem.points = options.elements ? std::max<int64_t>(*options.elements / per_point, 1)
                                    : sample(extents(std::min<int64_t>(1100, 4000 / per_point)),
                                             random, options);
  const auto draw_data = [&](double reach) {
    return Seeded{random.below(100'000), {.real = -reach}, {.real = reach}, 0};
  };
  problem.alphas = draw_data(1);
  problem.means = draw_data(1);
  problem.icf = draw_data(0.5);
  problem.x = draw_data(1.5);
  problem.gamma = random.pick(std::array{0.5, 1.0, 2.0});
  problem.m = static_cast<double>(random.between(0, 2));
  return gmm_gradient(problem).program;
}

/// A builder for cheap, exact ops on one type that has elements.
Builder plain_builder(Random& random, const GeneratorOptions& options, Ops ops) {
  Palette palette = draw_palette(random, options, ops, kNumbers);
  palette.exact = true;
  palette.dtypes = {random.pick(dtypes_with(options.backend, {Op::Add}, kNumbers).values())};
  return {random, options, palette};
}

Type filled_type(Builder& builder) {
  Type type = builder.draw_type();
  std::ranges::replace(type.shape, 0, 1);
  return type;
}

/// Independent branches of short-lived temporaries, all of one size, so that the block that one
/// branch lets go is the one that another takes.
Program build_lifetime(Random& random, const GeneratorOptions& options) {
  Builder builder = plain_builder(
      random, options, {Op::Neg, Op::Sub, Op::Mul, Op::Xor, Op::Reverse, Op::Scan, Op::Stencil});
  const Type type = filled_type(builder);
  const std::vector<Op> ops = builder.palette.ops.values();
  const int64_t size = draw_size(random, options, 48);
  Names tips(random.between(2, 5));
  while (builder.size() < size) {
    Name& tip = tips[random.below(tips.size())];
    const Op op = random.pick(ops);
    std::optional<Name> next;
    if (tip.empty() || random.chance(0.1)) {
      next = builder.add_input(type);
    } else if (signature_of(op).arity == 1) {
      next = grow(builder, op, tip);
    } else {
      const Name other = random.chance(0.25) ? random.pick(tips) : tip;
      const bool fresh = size - builder.size() > 1 && random.chance(0.5);
      next = builder.attempt(op, {tip, fresh           ? builder.add_input(type)
                                       : other.empty() ? tip
                                                       : other});
    }
    if (next && !tip.empty() && size - builder.size() > 1 && random.chance(0.08)) {
      builder.discard(*next);
    } else if (next) {
      tip = *next;
    }
  }
  if (builder.unchecked().empty()) {
    builder.add_input(type);
  }
  return builder.finish();
}

bool has_loops(const Capabilities& backend) { return backend.loops && has_add(backend); }

/// A long loop with a steady live set, which reads a working set of equal arrays on every pass.
Program build_pressure(Random& random, const GeneratorOptions& options) {
  // Keeps the reference near a millisecond, and a GPU under 2,000 launches.
  constexpr int64_t kElementOperations = 300'000;
  constexpr int64_t kLaunches = 600;
  Builder builder = plain_builder(random, options, {Op::Sub});
  builder.palette.largest = options.elements.value_or(4200);
  const Type type = filled_type(builder);
  const std::vector<Op> ops = builder.palette.ops.values();
  const int64_t steps = std::max<int64_t>((draw_size(random, options, 40) - 2) / 2, 1);
  const int64_t most = std::min(kElementOperations / type.elements(), kLaunches) / steps;
  const auto passes = static_cast<int64_t>(random.log_uniform(8, std::max<double>(9, most)));
  const auto small_input = [&] {
    return builder.add_input(type, default_data(type.dtype, random.below(100'000)));
  };
  const Name start = small_input();
  const bool built = builder.attempt_loop({start}, passes, [&](const Names& parameters) {
    Name last = parameters[0];
    for (int64_t step = 0; step < steps; ++step) {
      last = builder.attempt(random.pick(ops), {last, small_input()}).value_or(last);
    }
    return std::optional(Names{last});
  });
  if (!built) {
    builder.add_input(type);
  }
  return builder.finish();
}

/// Such a pool keeps blocks from reuse while another stream may still read them.
bool has_pool_to_crowd(const Capabilities& backend) {
  return backend.streams > 1 && backend.pack == 0 && backend.memory.overhead > 0 && !backend.lazy &&
         !backend.memory.lingers && (kCrowdingStress - backend.stress).empty() &&
         !dtypes_with(backend, {Op::Add, Op::Fold}, {DType::I64}).empty();
}

/// Arrays that are large beside a pool's segments, each read once and let go, as batches are.
Program build_churn(Random& random, const GeneratorOptions& options) {
  Builder builder(random, options, {{Op::Add, Op::Fold}, {DType::I64}});
  const Type type{DType::I64, {options.elements.value_or(random.between(1 << 16, 1 << 17))}};
  builder.palette.largest = type.elements();
  Names kept;
  for (int64_t left = random.between(3, 5); left > 0; --left) {
    const Name batch = builder.add_input(type, default_data(type.dtype, random.below(100'000)));
    if (left > 1 && random.chance(0.3)) {
      kept.push_back(batch);
    } else {
      builder.attempt(Op::Fold, {batch});
    }
  }
  for (const Name& name : kept) {
    builder.attempt(Op::Fold, {name});
  }
  return builder.finish();
}

constexpr Packing kEverywhere{.for_compilers = true, .interleaved = true};

constexpr auto kFamilies = std::to_array<Family>({
    {"dag", 160, has_add, build_dag, {}, kEverywhere},
    {"grad", 100, has_gradients, build_grad, {}, kEverywhere},
    {"gmm", 20, has_gmm, build_gmm, {}},
    {"lifetime", 120, has_add, build_lifetime, kLifetimeStress, {.interleaved = true}},
    {"pressure", 20, has_loops, build_pressure, {Stress::Evict, Stress::SmallHeap}},
    {"alias", 140, has_aliases, build_alias, kLifetimeStress, kEverywhere},
    {kRecipesFamily, 30, has_aliases, build_recipe, kLifetimeStress, kEverywhere},
    {"chain", 400, has_chains, build_chain, {}, kEverywhere},
    // Beside a program with a gradient, a deep stack could not be judged op by op.
    {"layers", 50, has_layers, build_layers, {}, {.for_compilers = true}},
    {"churn", 8, has_pool_to_crowd, build_churn, kCrowdingStress},
    {"extreme", 60, has_add, build_extreme, {}, kEverywhere},
    {"large", 1, has_add, build_large, {}},
    {"huge", 1, has_room_for_huge, build_huge, {}, {}, true},
});

}  // namespace

std::span<const Family> families() { return kFamilies; }

Names family_names() {
  Names names;
  for (const Family& family : kFamilies) {
    names.emplace_back(family.name);
  }
  return names;
}

bool wants_huge(const GeneratorOptions& options) {
  return options.from ? huge_bytes_of(options.from->program.statements) > 0
                      : std::ranges::count(options.families, "huge") > 0;
}

std::optional<Program> single_op_program(Random& random, const Capabilities& backend, Op op,
                                         DType dtype) {
  const GeneratorOptions options{backend};
  Builder builder(random, options, {{op}, {dtype}, random.chance(0.5), false, 4200});
  Type type = builder.draw_type();
  if (op == Op::Fft || op == Op::Gradient) {
    type.shape = op == Op::Fft ? Shape{type.elements() + 1, 2} : Shape{};
  }
  const Name first = builder.add_input(type);
  const auto result =
      op == Op::Gradient ? builder.out.apply(op, {first, first}) : grow(builder, op, first);
  int ops = 0;
  for_each<Compute>(builder.out.block, [&](const Compute&) { ++ops; });
  if (!result || ops != 1) {
    return std::nullopt;
  }
  builder.out.block.push_back({Output{{*result}}});
  Program program{{}, std::move(builder.out.block)};
  validate(program);
  return program;
}

}  // namespace gpufuzz
