#include "program/composites.h"

#include <algorithm>

#include "program/composites/term.h"

namespace gpufuzz {
namespace {

class Opener {
 public:
  Opener(const Block& block, const std::function<bool(const Compute&)>& chosen) : chosen_(chosen) {
    out_.names = NameSource(block);
    out_.prefix = "t";
  }

  void open(Block& block) {
    Block opened;
    for (Statement& statement : block) {
      for (Value& value : values_defined(statement)) {
        out_.types[value.name] = std::move(value.type);
      }
      if (auto* loop = statement.as<Loop>()) {
        for (const Carried& carried : loop->carried) {
          out_.types[carried.parameter] = carried.type;
        }
        open(loop->body);
      }
      const auto* compute = statement.as<Compute>();
      if (compute != nullptr && is_composite(compute->op) && chosen_(*compute)) {
        append_body(*compute, statement.line, opened);
      } else {
        opened.push_back(std::move(statement));
      }
    }
    block = std::move(opened);
  }

 private:
  void append_body(const Compute& compute, int line, Block& opened) {
    out_.block.clear();
    emit_body(out_, compute.op, compute.operands, compute.attributes);
    out_.block.back().as<Compute>()->name = compute.name;
    for (Statement& statement : out_.block) {
      statement.line = line;
      *placement_of(statement) = {compute.placement.stream,
                                  compute.placement.hints - Hints{Hint::InPlace}};
      opened.push_back(std::move(statement));
    }
  }

  const std::function<bool(const Compute&)>& chosen_;
  Emitter out_;
};

}  // namespace

OpSignature Composite::signature(Op op) const {
  // Its kinks are found in its body.
  return {op,
          name,
          calling.arity,
          dtypes,
          calling.keys,
          nullptr,
          calling.form,
          allowance.operand_ulps > 0 ? Arithmetic::Approximate : Arithmetic::Plain,
          Shows::Part,
          Kink::None,
          calling.indices};
}

std::span<const Composite> composites() {
  static const std::vector<Composite> all = [] {
    std::vector<Composite> rows;
    for (const auto file :
         {bodies::elementwise, bodies::reductions, bodies::layers, bodies::layouts}) {
      std::ranges::move(file(), std::back_inserter(rows));
    }
    return rows;
  }();
  return all;
}

const Composite& composite_of(Op op) {
  return composites()[static_cast<size_t>(op) - static_cast<size_t>(Op::FirstComposite)];
}

Name emit_body(Emitter& out, Op op, const Names& operands, const Attributes& attributes) {
  const auto operand = [&](size_t i) { return Term{&out, i < operands.size() ? operands[i] : ""}; };
  const size_t start = out.block.size();
  Term result = composite_of(op).body({operand(0), operand(1), operand(2), operand(3), attributes});
  if (out.block.size() == start || out.block.back().as<Compute>()->name != result.name) {
    result = result.reshaped(result.type().shape);
  }
  for (const Statement& statement : std::span(out.block).subspan(start)) {
    check_shape(statement.as<Compute>()->type.shape);
  }
  return result.name;
}

Block body_of(Op op, const Attributes& attributes, std::span<const Type> operands) {
  Emitter out;
  Names names;
  for (const Type& type : operands) {
    names.push_back(out.input(type, Seeded{}));
  }
  emit_body(out, op, names, attributes);
  return std::move(out.block);
}

void open_composites(Block& block, const std::function<bool(const Compute&)>& chosen) {
  bool any = false;
  for_each<Compute>(block, [&](const Compute& compute) { any |= is_composite(compute.op); });
  if (any) {
    Opener(block, chosen).open(block);
  }
}

}  // namespace gpufuzz
