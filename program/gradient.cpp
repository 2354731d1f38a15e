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

/// Emits the statements that take a gradient from an objective back to the inputs.
class Sweep {
 public:
  /// With `pass`, it notes there the values that cross into a composite's body.
  Sweep(Emitter& out, const Names& inputs, BackwardPass* pass)
      : out_(out), forward_(out.block), varying_(inputs.begin(), inputs.end()), pass_(pass) {
    note_varying(forward_);
  }

  bool varies(const Name& name) const { return varying_.contains(name); }

  std::unordered_map<Name, Name> from(const Name& objective) {
    gradients_[objective] = out_.fill(out_.type_of(objective), 1);
    sweep(forward_);
    return gradients_;
  }

 private:
  void note_varying(const Block& block) {
    for_each<Compute>(block, [&](const Compute& compute) {
      if (is_float(compute.type.dtype) && compute.op != Op::StopGradient &&
          std::ranges::any_of(compute.operands, [&](const Name& name) { return varies(name); })) {
        varying_.insert(compute.name);
      }
    });
  }

  void sweep(const Block& block) {
    for (auto statement = block.rbegin(); statement != block.rend(); ++statement) {
      const auto* compute = statement->as<Compute>();
      if (compute == nullptr || !gradients_.contains(compute->name)) {
        continue;
      }
      if (is_composite(compute->op)) {
        sweep_body(*compute);
        continue;
      }
      for (size_t i = 0; i < compute->operands.size(); ++i) {
        const Name& operand = compute->operands[i];
        const auto share = varies(operand)
                               ? pull_back(out_, *compute, i, gradients_.at(compute->name))
                               : std::nullopt;
        if (share) {
          Name& sum = gradients_[operand];
          sum = sum.empty() ? *share : out_.apply(Op::Add, {sum, *share});
        }
      }
    }
  }

  /// The body is computed once more, for the values inside it.
  void sweep_body(const Compute& compute) {
    const auto crossed = [&](const Name& name, size_t operand) {
      if (pass_ == nullptr) {
        return name;
      }
      Name copy = out_.apply(Op::Alias, {name});
      pass_->crossings.emplace(copy, composite_of(compute.op).allowance.of_operand(operand));
      return copy;
    };
    const Name incoming = crossed(gradients_.at(compute.name), compute.operands.size());
    const auto start = std::ssize(out_.block);
    Names operands;
    for (const Name& operand : compute.operands) {
      operands.push_back(crossed(operand, operands.size()));
    }
    gradients_[emit_body(out_, compute.op, operands, compute.attributes)] = incoming;
    const Block body(out_.block.begin() + start, out_.block.end());
    note_varying(body);
    const OpSignature& signature = signature_of(compute.op);
    if (pass_ != nullptr && signature.form == Form::Elementwise &&
        signature.arithmetic == Arithmetic::Approximate) {
      // A runtime may work a slope out from the rounded result, as y + 1 for expm1, so its error is
      // absolute. This zero has the radius that the incoming gradient got when it crossed.
      for (const Name& operand : operands) {
        gradients_[operand] = out_.apply(Op::Sub, {incoming, incoming});
      }
    }
    sweep(body);
  }

  Emitter& out_;
  const Block forward_;
  std::unordered_set<Name> varying_;
  std::unordered_map<Name, Name> gradients_;
  BackwardPass* pass_;
};

}  // namespace

BackwardPass backward_pass(std::span<const Statement> before, const Compute& gradient) {
  const Name& input = gradient.operands[1];
  Emitter out(Block(before.begin(), before.end()));
  BackwardPass pass;
  Sweep sweep(out, {input}, &pass);
  const auto varies = [&](const Name& name) { return sweep.varies(name); };
  for (const Statement& statement : before) {
    if (statement.is<Loop>() && std::ranges::any_of(names_read(statement), varies)) {
      throw InputError("a loop before it reads what varies with " + in_quotes(input));
    }
    if (const auto* compute = statement.as<Compute>();
        compute != nullptr && varies(compute->name)) {
      pass.varying.push_back(*compute);
    }
  }
  const auto gradients = sweep.from(gradient.operands[0]);
  pass.result = gradients.contains(input) ? gradients.at(input) : out.fill(gradient.type, 0);
  pass.statements.assign(out.block.begin() + std::ssize(before), out.block.end());
  return pass;
}

Case differentiate(Case forward, const Names& with_respect_to) {
  auto [block, objective] = straight_line(std::move(forward.program));
  Emitter out(std::move(block));
  out.prefix = "g";
  const auto gradients = Sweep(out, with_respect_to, nullptr).from(objective);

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
