#include "generators/families.h"

#include <algorithm>

#include "generators/builder.h"
#include "generators/gmm.h"
#include "generators/gradient.h"
#include "generators/health.h"
#include "generators/shapes.h"
#include "generators/stress_plan.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Those of `dtypes` on which the backend has all of `ops`.
DTypes dtypes_with(const Capabilities& backend, Ops ops, DTypes dtypes) {
  for (const Op op : ops.values()) {
    dtypes = dtypes & backend.ops[static_cast<size_t>(op)];
  }
  return dtypes & backend.dtypes;
}

bool has_add(const Capabilities& backend) {
  return !dtypes_with(backend, {Op::Add}, kNumbers).empty();
}

int64_t draw_size(Random& random, const GeneratorOptions& options, double most) {
  const auto drawn = static_cast<int64_t>(random.log_uniform(4, most));
  return options.statements.value_or(drawn);
}

Program build_dag(Random& random, const GeneratorOptions& options) {
  Builder builder(random, options, draw_palette(random, options, Ops::all(), kEveryDType));
  grow_to(builder, draw_size(random, options, 60));
  return builder.finish();
}

// What the objective and the gradient of a sum need.
constexpr Ops kGradientOps{Op::Add, Op::Mul, Op::Fill, Op::Fold, Op::Broadcast, Op::Reshape};

bool has_gradients(const Capabilities& backend) {
  return !dtypes_with(backend, kGradientOps, kFloats).empty();
}

/// Nothing if the gradient needs an op that the backend lacks, or comes out blurred.
std::optional<Program> attempt_gradient(Builder& builder, int64_t forward_size) {
  grow_to(builder, forward_size);
  Emitter& out = builder.out;
  Names inputs;
  for_each<Input>(out.block, [&](const Input& input) {
    if (is_float(input.type.dtype)) {
      inputs.push_back(input.name);
    }
  });
  // Weights make each element's gradient differ from its neighbours'.
  Name objective;
  for (const Name& name : builder.unchecked()) {
    if (const Type type = out.type_of(name); is_float(type.dtype)) {
      const Seeded weights{builder.random.below(100'000), {.real = 1}, {.real = 3}};
      Name term = out.total(out.apply(Op::Mul, {name, out.input(type, weights)}));
      if (!objective.empty() && out.type_of(objective).dtype != type.dtype) {
        term = out.apply(Op::Cast, {term}, {.dtype = out.type_of(objective).dtype});
      }
      objective = objective.empty() ? term : out.apply(Op::Add, {objective, term});
    }
  }
  if (objective.empty()) {
    return std::nullopt;
  }
  out.block.push_back({Output{{objective}}});
  Case forward{.program = {{}, std::move(out.block)}};
  validate(forward.program);
  Program program = differentiate(std::move(forward), inputs).program;
  if (first_unsupported(program, builder.options.backend)) {
    return std::nullopt;
  }
  const Expected expected = evaluate(program, builder.options.backend.accuracy);
  const bool sharp = std::all_of(expected.begin() + 1, expected.end(), [](const NamedArray& each) {
    return is_sharp(*each.array, false);
  });
  return sharp && undetermined_count(*expected.front().array) == 0 ? std::optional(program)
                                                                   : std::nullopt;
}

Program build_grad(Random& random, const GeneratorOptions& options) {
  // The gradient and the objective bring about three statements for each of the program's.
  const int64_t size = std::max<int64_t>(draw_size(random, options, 100) / 4, 2);
  const DTypes dtypes = dtypes_with(options.backend, kGradientOps, kFloats);
  GeneratorOptions simpler = options;
  for (int attempt = 0;; ++attempt) {
    // A long sum of floats in a lossy backend blurs however simple the program is.
    simpler.elements = attempt < 16 ? options.elements : 1;
    const Ops ops = attempt < 8 ? Ops::all() - Ops{Op::Floor, Op::Eq, Op::Ne} : Ops{};
    Palette palette = draw_palette(random, simpler, ops, dtypes);
    palette.differentiable = true;
    palette.exact = attempt >= 8 || (palette.exact && random.chance(0.8));
    Builder builder(random, simpler, palette);
    if (auto program = attempt_gradient(builder, attempt < 12 ? size : 2)) {
      return std::move(*program);
    }
  }
}

bool has_gmm(const Capabilities& backend) {
  return backend.dtypes.has(DType::I32) && !dtypes_with(backend, kGmmOps, kFloats).empty();
}

Program build_gmm(Random& random, const GeneratorOptions& options) {
  GmmProblem problem{random.pick(dtypes_with(options.backend, kGmmOps, kFloats).values()),
                     random.between(1, 4), random.between(1, 6)};
  const int64_t per_point = problem.dimensions * problem.components;
  problem.points = options.elements
                       ? std::max<int64_t>(*options.elements / per_point, 1)
                       : draw_extent(random, std::min<int64_t>(1100, 4000 / per_point));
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

constexpr auto kFamilies = std::to_array<Family>({
    {"dag", 8, has_add, build_dag, {}},
    {"grad", 4, has_gradients, build_grad, {}},
    {"gmm", 1, has_gmm, build_gmm, {}},
    {"lifetime", 6, has_add, build_lifetime, kLifetimeStress},
    {"pressure", 1, has_loops, build_pressure, {Stress::Evict, Stress::SmallHeap}},
});

}  // namespace

std::span<const Family> families() { return kFamilies; }

std::optional<Program> single_op_program(Random& random, const Capabilities& backend, Op op,
                                         DType dtype) {
  const GeneratorOptions options{backend};
  Builder builder(random, options, {{op}, {dtype}, random.chance(0.5), false, 4200});
  const Name first = builder.add_input(builder.draw_type());
  const auto result = grow(builder, op, first);
  int ops = 0;
  for_each<Compute>(builder.out.block, [&](const Compute&) { ++ops; });
  if (ops != 1) {
    return std::nullopt;
  }
  builder.out.block.push_back({Output{{*result}}});
  Program program{{}, std::move(builder.out.block)};
  validate(program);
  return program;
}

}  // namespace gpufuzz
