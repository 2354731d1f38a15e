#include "generators/gradients.h"

#include <algorithm>

#include "generators/alias.h"
#include "generators/health.h"
#include "program/gradient.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

// What the objective and the gradient of a sum need.
constexpr Ops kGradientOps{Op::Add, Op::Mul, Op::Fill, Op::Fold, Op::Broadcast, Op::Reshape};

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

/// A runtime's backward pass takes other paths where some inputs need no gradient.
Names draw_variables(Builder& builder, bool native) {
  Names inputs;
  for_each<Input>(builder.out.block, [&](const Input& input) {
    const double constant = input.type.rank() == 0 ? 0.8 : 0.25;
    if (is_float(input.type.dtype) &&
        !(native && !inputs.empty() && builder.random.chance(constant))) {
      inputs.push_back(input.name);
    }
  });
  return inputs;
}

/// Empty if no value is a float.
Name draw_objective(Builder& builder, bool native) {
  Emitter& out = builder.out;
  Name objective;
  for (Name name : builder.unchecked()) {
    const DType stored = out.type_of(name).dtype;
    if (!is_float(stored)) {
      continue;
    }
    if (is_half(stored)) {
      name = out.apply(Op::Cast, {name}, {.dtype = traits_of(stored).computed_in});
    }
    // Weights make each element's gradient differ from its neighbours'. Without them, a runtime's
    // backward pass starts from a broadcast constant, which takes other paths.
    const Type type = out.type_of(name);
    const Seeded weights{builder.random.below(100'000), {.real = 1}, {.real = 3}};
    const bool plain = native && builder.random.chance(0.5);
    Name term = out.total(plain ? name : out.apply(Op::Mul, {name, out.input(type, weights)}));
    if (!objective.empty() && out.type_of(objective).dtype != type.dtype) {
      term = out.apply(Op::Cast, {term}, {.dtype = out.type_of(objective).dtype});
    }
    objective = objective.empty() ? term : out.apply(Op::Add, {objective, term});
  }
  return objective;
}

}  // namespace

bool is_gradient(const Statement& statement) {
  return statement.is<Compute>() && statement.as<Compute>()->op == Op::Gradient;
}

bool has_gradients(const Capabilities& backend) {
  return !dtypes_with(backend, kGradientOps, kFloats).empty();
}

std::optional<Program> finish_with_gradients(Builder& builder, Differentiation how) {
  const bool native = how != Differentiation::WrittenOut;
  const Names inputs = draw_variables(builder, native);
  const Name objective = draw_objective(builder, native);
  if (objective.empty()) {
    return std::nullopt;
  }
  Program program;
  Expected expected;
  try {
    program =
        (native ? with_native_gradients : with_written_gradients)(builder.out, objective, inputs);
    if (first_unsupported(program, builder.options.backend)) {
      return std::nullopt;
    }
    expected = evaluate(program, builder.options.backend.accuracy);
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
  const auto is_worth_checking = [&](const NamedArray& gradient) {
    return how == Differentiation::NativeEvenIfBlurred
               ? std::ranges::count(gradient.array->radii, kUndetermined) == 0
               : is_sharp(*gradient.array, false);
  };
  if (!std::all_of(expected.begin() + 1, expected.end(), is_worth_checking)) {
    return std::nullopt;
  }
  if (!is_determined(*expected.front().array)) {
    // Terms that cancel blur a sum, and not its gradients.
    Names& outputs = program.statements.back().as<Output>()->names;
    outputs.erase(outputs.begin());
    remove_dead(program.statements);
  }
  return program.statements.empty() ? std::nullopt : std::optional(program);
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
    grow_to(builder, attempt < 12 ? size : 2);
    if (auto program = finish_with_gradients(
            builder, native ? Differentiation::Native : Differentiation::WrittenOut)) {
      return std::move(*program);
    }
  }
}

}  // namespace gpufuzz
