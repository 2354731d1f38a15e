#pragma once

#include <unordered_map>

#include "program/case.h"
#include "program/edit.h"

namespace gpufuzz {

/// Appends typed statements to a block, under fresh names.
class Emitter {
 public:
  Emitter() = default;
  /// Goes on from a validated block.
  explicit Emitter(Block start);

  /// Throws InputError if the op does not apply.
  Name apply(Op op, Names operands, Attributes attributes = {});
  Name input(Type type, Data data, const Name& name = "");
  Name fill(const Type& type, double value);
  /// A fill that stands out if it lands in another array's memory.
  Name overwriter(const Type& type) { return fill(type, type.dtype == DType::Bool ? 1 : 113); }
  /// The sum of all elements.
  Name total(Name name);
  /// `name` repeated along a new axis at `axis`.
  Name repeat(const Name& name, int64_t axis, int64_t extent);

  /// Makes `name` the name of a value, which other names then may not share.
  void rename(const Name& value, const Name& name);

  const Type& type_of(const Name& name) const { return types.at(name); }

  Block block;
  NameSource names;
  std::unordered_map<Name, Type> types;
  std::string prefix = "v";  ///< Of the names of ops.
};

}  // namespace gpufuzz
