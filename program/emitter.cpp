#include "program/emitter.h"

namespace gpufuzz {

Emitter::Emitter(Block start) : block(std::move(start)), names(block) {
  for (const Statement& statement : block) {
    for (Value& value : values_defined(statement)) {
      types.emplace(std::move(value.name), std::move(value.type));
    }
  }
}

Name Emitter::apply(Op op, Names operands, Attributes attributes) {
  std::vector<Type> operand_types;
  operand_types.reserve(operands.size());
  for (const Name& operand : operands) {
    operand_types.push_back(type_of(operand));
  }
  const Type type = result_type(op, attributes, operand_types);
  const DType subject = subject_of(op, attributes, operand_types);
  Name name = names.fresh(prefix);
  types[name] = type;
  block.push_back(
      {Compute{name, op, std::move(operands), std::move(attributes), {}, type, subject}});
  return name;
}

Name Emitter::input(Type type, Data data, const Name& name) {
  Name chosen = !name.empty() && names.claim(name) ? name : names.fresh("x");
  types[chosen] = type;
  block.push_back({Input{chosen, std::move(type), {std::move(data)}}});
  return chosen;
}

Name Emitter::fill(const Type& type, double value) {
  return apply(Op::Fill, {},
               {.dtype = type.dtype, .shape = type.shape, .value = Number::of(type.dtype, value)});
}

Name Emitter::total(Name name) {
  while (type_of(name).rank() > 0) {
    name = apply(Op::Fold, {name}, {.axis = type_of(name).rank() - 1});
  }
  return name;
}

Name Emitter::repeat(const Name& name, int64_t axis, int64_t extent) {
  Attributes attributes{.shape = type_of(name).shape};
  for (int64_t i = 0; i < std::ssize(attributes.shape); ++i) {
    attributes.axes.push_back(i < axis ? i : i + 1);
  }
  attributes.shape.insert(attributes.shape.begin() + axis, extent);
  return apply(Op::Broadcast, {name}, std::move(attributes));
}

void Emitter::rename(const Name& value, const Name& name) {
  if (!names.claim(name)) {
    throw InputError("the name " + in_quotes(name) + " is already in use");
  }
  const Name old = value;  // `value` may be one of the mentions that change.
  types[name] = type_of(old);
  for_each_name(block, [&](Name& mention) { mention = mention == old ? name : mention; });
}

}  // namespace gpufuzz
