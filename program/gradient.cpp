#include "program/gradient.h"

#include <algorithm>

#include "program/derivatives.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// The value statements that the objective needs, in one block, and its name there.
std::pair<Block, Name> straight_line(Program program) {
  const Value objective = outputs_of(program).front();
  if (objective.type.rank() != 0 || !is_float(objective.type.dtype)) {
    throw InputError("the first output must be a float scalar, to be differentiated");
  }
  Block& block = program.statements;
  erase_statements(block, [](const Statement& statement) { return statement.is<Output>(); });
  block.push_back({Output{{objective.name}}});
  NameSource names(block);
  for (size_t i = 0; i < block.size(); ++i) {
    while (block[i].is<Loop>()) {
      unroll_loop(block, i, names);
    }
  }
  remove_stress(program);
  Name name = block.back().as<Output>()->names.front();
  block.pop_back();
  return {std::move(block), std::move(name)};
}

/// The float values that vary with the chosen inputs.
std::unordered_set<Name> varying_values(const Block& block, const Names& inputs) {
  std::unordered_set<Name> varying(inputs.begin(), inputs.end());
  for_each<Compute>(block, [&](const Compute& compute) {
    const auto varies = [&](const Name& name) { return varying.contains(name); };
    if (is_float(compute.type.dtype) && std::ranges::any_of(compute.operands, varies)) {
      varying.insert(compute.name);
    }
  });
  return varying;
}

std::unordered_map<Name, Name> sweep_backwards(Emitter& out, const Name& objective,
                                               const Names& inputs) {
  const Block forward = out.block;
  const std::unordered_set<Name> varying = varying_values(forward, inputs);
  std::unordered_map<Name, Name> gradients{{objective, out.fill(out.type_of(objective), 1)}};
  for (auto statement = forward.rbegin(); statement != forward.rend(); ++statement) {
    const auto* compute = statement->as<Compute>();
    if (compute == nullptr || !gradients.contains(compute->name)) {
      continue;
    }
    for (size_t i = 0; i < compute->operands.size(); ++i) {
      const Name& operand = compute->operands[i];
      const auto share = varying.contains(operand)
                             ? pull_back(out, *compute, i, gradients.at(compute->name))
                             : std::nullopt;
      if (share) {
        Name& sum = gradients[operand];
        sum = sum.empty() ? *share : out.apply(Op::Add, {sum, *share});
      }
    }
  }
  return gradients;
}

}  // namespace

BackwardPass backward_pass(std::span<const Statement> before, const Compute& gradient) {
  const Name& input = gradient.operands[1];
  Emitter out(Block(before.begin(), before.end()));
  const std::unordered_set<Name> varying = varying_values(out.block, {input});
  const auto varies = [&](const Name& name) { return varying.contains(name); };
  BackwardPass pass;
  for (const Statement& statement : before) {
    if (statement.is<Loop>() && std::ranges::any_of(names_read(statement), varies)) {
      throw InputError("a loop before it reads what varies with " + in_quotes(input));
    }
    if (const auto* compute = statement.as<Compute>();
        compute != nullptr && varies(compute->name)) {
      pass.varying.push_back(*compute);
    }
  }
  const auto gradients = sweep_backwards(out, gradient.operands[0], {input});
  pass.result = gradients.contains(input) ? gradients.at(input) : out.fill(gradient.type, 0);
  pass.statements.assign(out.block.begin() + std::ssize(before), out.block.end());
  return pass;
}

Case differentiate(Case forward, const Names& with_respect_to) {
  auto [block, objective] = straight_line(std::move(forward.program));
  Emitter out(std::move(block));
  out.prefix = "g";
  const auto gradients = sweep_backwards(out, objective, with_respect_to);

  Output output{{objective}};
  std::unordered_map<Name, Name> renamed;
  for (const Name& input : with_respect_to) {
    const Type type = out.type_of(input);
    Name gradient = gradients.contains(input) ? gradients.at(input) : out.fill(type, 0);
    if (renamed.contains(gradient)) {
      // Both operands of a sum get the same gradient, and each output needs a name of its own.
      gradient = out.apply(Op::Reshape, {renamed.at(gradient)}, {.shape = type.shape});
    }
    output.names.push_back(renamed[gradient] = "d_" + input);
    out.rename(gradient, output.names.back());
  }
  out.block.push_back({std::move(output)});
  remove_dead(out.block);
  forward.program = {{}, std::move(out.block)};
  validate(forward.program);
  return forward;
}

}  // namespace gpufuzz
