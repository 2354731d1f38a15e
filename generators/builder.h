#pragma once

#include <functional>
#include <optional>

#include "generators/options.h"
#include "program/emitter.h"
#include "program/random.h"
#include "reference/interpreter.h"

namespace gpufuzz {

/// What one case may use. Each case draws its own (swarm testing).
struct Palette {
  Ops ops;
  DTypes dtypes;
  bool exact = true;            ///< No float may need rounding.
  bool differentiable = false;  ///< No value may lie at a tie or a kink.
  int64_t largest = 1 << 18;    ///< Elements in one array.
  bool extreme = false;         ///< Data have NaN, infinities, and the ends of their types.
  bool off_centre = false;      ///< Some inexact data lie close together, far from zero.
  /// Each op need only be sharp for the operands that the runtime gives it. All values are floats.
  bool op_by_op = false;
};

/// A random part of `ops` and `dtypes`, as far as the backend has them. It always has add.
Palette draw_palette(Random& random, const GeneratorOptions& options, Ops ops, DTypes dtypes);

/// How many value statements a program gets, unless the options say.
int64_t draw_size(Random& random, const GeneratorOptions& options, double most);

/// Those of `dtypes` on which the backend has all of `ops`.
DTypes dtypes_with(const Capabilities& backend, Ops ops, DTypes dtypes);

/// Builds a program statement by statement. It evaluates each one, and keeps only those that are
/// defined and whose values are worth checking.
class Builder {
 public:
  /// `start` is a validated block to go on from; its values are not used as operands.
  Builder(Random& source, const GeneratorOptions& given, Palette colours, Block start = {});

  Type draw_type();
  Shape draw_shape();
  int64_t draw_extent(int64_t at_most);
  /// An input with data of the palette's kind, which later statements may use.
  Name add_input(const Type& type);
  /// An input for one use, such as indices.
  Name add_input(const Type& type, Data data);

  /// A usable value of the type if there is one, and otherwise, or sometimes, a new input.
  Name operand_of(const Type& type);
  /// A usable value, recent ones more likely.
  std::optional<Name> pick(const std::function<bool(const Type&)>& suits);
  bool can_use(Op op, DType dtype) const;

  /// Appends the op if the backend has it and its result is defined and healthy.
  std::optional<Name> attempt(Op op, Names operands, Attributes attributes = {});

  /// Runs `build`, and takes back what it added if it returns false.
  bool transaction(const std::function<bool()>& build);

  /// Wraps the ops that `body` adds in a loop. `body` gets the parameters and returns what to
  /// yield, or nothing to give up.
  bool attempt_loop(const Names& initial, int64_t passes,
                    const std::function<std::optional<Names>(const Names&)>& body);

  /// Lets later statements use a value of the starting block.
  void offer(const Name& name) { usable_.push_back({name, true}); }
  /// Keeps a value from being used or output, as if its reader had lost interest.
  void discard(const Name& name);

  /// The values that must be checked because nothing else would show that they are wrong.
  Names unchecked() const;
  /// The validated program, with the unchecked values as outputs.
  Program finish();

  /// Value statements so far.
  int64_t size() const;
  Type type_of(const Name& name) const { return out.type_of(name); }
  const Array& value_of(const Name& name) const { return *values_[name]; }

  Random& random;
  const GeneratorOptions& options;
  Palette palette;
  Emitter out;

 private:
  struct Usable {
    Name name;
    bool shown = false;  ///< A later value would be wrong if this one were.
  };

  Data draw_data(const Type& type);
  bool evaluate_last();
  bool is_smooth_now(const Compute& compute) const;
  bool is_smooth_in_each_pass(const Loop& loop);
  void mark_shown(const Compute& compute);

  Interpreter values_;
  std::vector<Usable> usable_;
  std::vector<size_t> shown_;  ///< Places in that, in the order in which they came to be shown.
};

/// Adds one op with `first` as its main operand, drawing the other operands and the attributes.
std::optional<Name> grow(Builder& builder, Op op, const Name& first);

/// Adds random statements until the builder has `size` of them.
void grow_to(Builder& builder, int64_t size);

}  // namespace gpufuzz
