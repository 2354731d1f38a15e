#pragma once

#include <span>
#include <vector>

#include "program/capabilities.h"
#include "reference/probes.h"
#include "reference/sharpness.h"

namespace gpufuzz {

/// Runs the value statements of a validated program, one at a time, and ignores all others.
class Interpreter {
 public:
  Interpreter(Accuracy accuracy, size_t data_set)
      : accuracy_(std::move(accuracy)), data_set_(data_set) {}

  /// Throws InvalidProgram where behaviour is undefined. A gradient needs the statements `before`
  /// it.
  void run(const Statement& statement, std::span<const Statement> before = {});
  void run(const Block& block);

  /// Any value defined so far, unless it is huge; for one inside a loop, its last.
  const SharedArray& operator[](const Name& name) const { return values_.at(name); }
  bool has(const Name& name) const { return values_.contains(name); }

  /// Gives a name a value from outside the program.
  void bind(const Name& name, SharedArray value) { values_[name] = std::move(value); }

 private:
  void run_input(const Input& input);
  void run_compute(const Compute& compute, std::span<const Statement> before);
  Array evaluate_gradient(const Compute& gradient, std::span<const Statement> before) const;
  Array evaluate_composite(const Compute& compute, std::span<const SharedArray> operands) const;
  void run_loop(const Loop& loop);

  Accuracy accuracy_;
  size_t data_set_;
  Values values_;
  Definitions huge_;
};

struct NamedArray {
  Name name;
  SharedArray array;
};

/// The outputs of a program, in order.
using Expected = std::vector<NamedArray>;

/// Throws InvalidProgram where behaviour is undefined.
Expected evaluate(const Program& program, const Accuracy& accuracy, size_t data_set = 0);

/// The elements of all its inputs, one after the other. The accuracy only picks the Memo.
Bytes input_bytes(const Program& program, const Accuracy& accuracy, size_t data_set);

/// Whether the outputs have elements, and none of them is determined.
bool is_undetermined(const Expected& expected);

/// The share of the outputs' elements that are undetermined; see undetermined_count().
double undetermined_share(const Expected& expected);

}  // namespace gpufuzz
