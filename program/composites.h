#pragma once

#include <functional>
#include <optional>
#include <span>

#include "program/emitter.h"
#include "program/random.h"

// A composite is an op that is defined by a body of core ops. Its type, its reference values, their
// radii and its gradient all follow from that body. Each is one row in a file of composites/.
namespace gpufuzz {

/// How far a runtime's own formula may stray from the body. docs/oracle.md derives the values.
struct Allowance {
  /// The result may be that of operands which are each off by this many ULPs.
  double operand_ulps;
  /// Those are the ULPs of the operand's largest element, and not of each element itself.
  bool normwise;
  double result_ulps;
  /// The body also says what infinities and NaN give. Otherwise they give anything.
  bool defines_nonfinite;
  /// The result is an index into the first operand, and that of any equal element will do.
  bool any_tied_index = false;
  /// Of a half type, this many first operands go into arithmetic in f32 as they are.
  size_t unrounded_operands = 0;

  /// The allowance of one operand, for which `unrounded_operands` is then 0 or 1.
  Allowance of_operand(size_t operand) const {
    Allowance own = *this;
    own.unrounded_operands = operand < unrounded_operands ? 1 : 0;
    return own;
  }
};

/// The operands and attributes that a generator should try a composite with.
struct Suggestion {
  struct Operand {
    Type type;
    std::optional<Seeded> data;  ///< If not every value of the type will do.
  };
  std::vector<Operand> operands;
  Attributes attributes;
};

struct BodyCall;
struct Term;

struct Composite {
  /// `near` is the type of a value at hand, which should be the first operand if it can.
  using Suggest = Suggestion (*)(Random&, const Type& near);

  /// What composites that are called alike share.
  struct Calling {
    size_t arity;
    EnumSet<Key> keys;
    Form form;
    Indices indices;
    Suggest suggest;
  };

  Composite(std::string_view its_name, DTypes its_dtypes, Calling its_calling,
            Allowance its_allowance, Term (*its_body)(const BodyCall&))
      : name(its_name),
        dtypes(its_dtypes),
        calling(its_calling),
        allowance(its_allowance),
        body(its_body) {}

  OpSignature signature(Op op) const;

  std::string_view name;
  DTypes dtypes;
  Calling calling;
  Allowance allowance;
  Term (*body)(const BodyCall&);
};

std::span<const Composite> composites();
const Composite& composite_of(Op op);

/// Appends the body, and returns the name of its last statement, which is the result. Throws
/// InputError if the op does not apply.
Name emit_body(Emitter& out, Op op, const Names& operands, const Attributes& attributes);

/// An input for each operand, and then the body. Throws InputError.
Block body_of(Op op, const Attributes& attributes, std::span<const Type> operands);

/// Replaces the chosen composites of a validated block by their bodies, which leaves it validated.
void open_composites(Block& block, const std::function<bool(const Compute&)>& chosen);

}  // namespace gpufuzz
