#include "generators/families.h"

#include <algorithm>

#include "generators/alias.h"
#include "generators/builder.h"
#include "generators/gmm.h"
#include "generators/health.h"
#include "generators/huge.h"
#include "generators/shapes.h"
#include "generators/stress_plan.h"
#include "program/case_limits.h"
#include "program/gradient.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

bool has_add(const Capabilities& backend) {
  return !dtypes_with(backend, {Op::Add}, kNumbers).empty();
}

int64_t draw_size(Random& random, const GeneratorOptions& options, double most) {
  // Packing makes up the size where a long program would take long to compile and to reduce.
  const auto drawn =
      static_cast<int64_t>(random.log_uniform(4, options.backend.pack > 0 ? most / 3 : most));
  return options.statements.value_or(drawn);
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

// What the objective and the gradient of a sum need.
constexpr Ops kGradientOps{Op::Add, Op::Mul, Op::Fill, Op::Fold, Op::Broadcast, Op::Reshape};

bool has_gradients(const Capabilities& backend) {
  return !dtypes_with(backend, kGradientOps, kFloats).empty();
}

/// Leaves the gradients to the runtime.
Program with_native_gradients(Emitter& out, const Name& objective, const Names& inputs) {
  Output output{{objective}};
  for (const Name& input : inputs) {
    output.names.push_back(out.apply(Op::Gradient, {objective, input}));
  }
  out.block.push_back({std::move(output)});
  Program program{{}, std::move(out.block)};
  remove_dead(program.statements);
  validate(program);
  return program;
}

Program with_written_gradients(Emitter& out, const Name& objective, const Names& inputs) {
  out.block.push_back({Output{{objective}}});
  Case forward{.program = {{}, std::move(out.block)}};
  validate(forward.program);
  return differentiate(std::move(forward), inputs).program;
}

/// Nothing if the gradient needs an op that the backend lacks, or comes out blurred.
std::optional<Program> attempt_gradient(Builder& builder, int64_t forward_size, bool native) {
  grow_to(builder, forward_size);
  Emitter& out = builder.out;
  Names inputs;
  for_each<Input>(out.block, [&](const Input& input) {
    if (is_float(input.type.dtype)) {
      inputs.push_back(input.name);
    }
  });
  // Weights make each element's gradient differ from its neighbours'. Without them, a runtime's
  // backward pass starts from a broadcast constant, which takes other paths.
  Name objective;
  for (const Name& name : builder.unchecked()) {
    if (const Type type = out.type_of(name); is_float(type.dtype)) {
      const Seeded weights{builder.random.below(100'000), {.real = 1}, {.real = 3}};
      const bool plain = native && builder.random.chance(0.5);
      Name term = out.total(plain ? name : out.apply(Op::Mul, {name, out.input(type, weights)}));
      if (!objective.empty() && out.type_of(objective).dtype != type.dtype) {
        term = out.apply(Op::Cast, {term}, {.dtype = out.type_of(objective).dtype});
      }
      objective = objective.empty() ? term : out.apply(Op::Add, {objective, term});
    }
  }
  if (objective.empty()) {
    return std::nullopt;
  }
  Program program;
  Expected expected;
  try {
    program = (native ? with_native_gradients : with_written_gradients)(out, objective, inputs);
    if (first_unsupported(program, builder.options.backend)) {
      return std::nullopt;
    }
    expected = evaluate(program, builder.options.backend.accuracy);
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
  const bool sharp = std::all_of(expected.begin() + 1, expected.end(), [](const NamedArray& each) {
    return is_sharp(*each.array, false);
  });
  return sharp && undetermined_count(*expected.front().array) == 0 ? std::optional(program)
                                                                   : std::nullopt;
}

Program build_grad(Random& random, const GeneratorOptions& options) {
  // The gradient and the objective bring about three statements for each of the program's.
  const DTypes dtypes = dtypes_with(options.backend, kGradientOps, kFloats);
  const bool native =
      !dtypes_with(options.backend, {Op::Gradient}, dtypes).empty() && random.chance(0.85);
  const int64_t size = std::max<int64_t>(draw_size(random, options, 100) / (native ? 2 : 4), 2);
  const Ops all = native && random.chance(0.4) ? kAliasOps : Ops::all();
  GeneratorOptions simpler = options;
  for (int attempt = 0;; ++attempt) {
    // A long sum of floats in a lossy backend blurs however simple the program is.
    simpler.elements = attempt < 16 ? options.elements : 1;
    const Ops ops = attempt < 8 ? all - Ops{Op::Floor, Op::Eq, Op::Ne} : Ops{};
    Palette palette = draw_palette(random, simpler, ops, dtypes);
    palette.differentiable = true;
    palette.exact = attempt >= 8 || (palette.exact && random.chance(0.8));
    Builder builder(random, simpler, palette);
    if (auto program = attempt_gradient(builder, attempt < 12 ? size : 2, native)) {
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
    {"dag", 160, has_add, build_dag, {}, Packing::ForCompilers},
    {"grad", 80, has_gradients, build_grad, {}, Packing::ForCompilers},
    {"gmm", 20, has_gmm, build_gmm, {}},
    {"lifetime", 120, has_add, build_lifetime, kLifetimeStress, Packing::OnRequest},
    {"pressure", 20, has_loops, build_pressure, {Stress::Evict, Stress::SmallHeap}},
    {"alias", 120, has_aliases, build_alias, kLifetimeStress, Packing::ForCompilers},
    {"extreme", 60, has_add, build_extreme, {}, Packing::ForCompilers},
    {"large", 1, has_add, build_large, {}},
    {"huge", 1, has_room_for_huge, build_huge, {}, Packing::Never, true},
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

Program build_packed(const Family& family, Random& random, const GeneratorOptions& options) {
  Program packed = family.build(random, options);
  const bool unasked =
      family.packing == Packing::ForCompilers && options.backend.pack > 0 && !options.statements;
  if (options.pack ? family.packing == Packing::Never || options.pack == 1 : !unasked) {
    return packed;
  }
  const auto size =
      options.pack ? SIZE_MAX : static_cast<size_t>(random.between(1, options.backend.pack));
  const auto end = static_cast<char>(options.pack ? 'a' + *options.pack - 1 : 'z' + 1);
  Block& block = packed.statements;
  for (char letter = 'a'; block.size() < size && letter < end; ++letter) {
    Block more = family.build(random, options).statements;
    for_each_name(more, [&](Name& name) { name += letter; });
    block.insert(block.end(), more.begin(), more.end());
  }
  // The outputs come last, where they do not keep a compiler from seeing all of it at once.
  const auto gradients =
      std::stable_partition(block.begin(), block.end(), [](const Statement& each) {
        return !each.is<Output>() &&
               !(each.is<Compute>() && each.as<Compute>()->op == Op::Gradient);
      });
  std::stable_partition(gradients, block.end(), is_value_statement);
  validate(packed);
  return packed;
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
