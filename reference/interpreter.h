#pragma once

#include <unordered_map>
#include <vector>

#include "program/capabilities.h"
#include "reference/array.h"

namespace gpufuzz {

/// Runs the value statements of a validated program, one at a time, and ignores all others.
class Interpreter {
 public:
  Interpreter(Accuracy accuracy, size_t data_set)
      : accuracy_(std::move(accuracy)), data_set_(data_set) {}

  /// Throws InvalidProgram where behaviour is undefined.
  void run(const Statement& statement);
  void run(const Block& block);

  /// Any value defined so far; for one inside a loop, its last.
  const SharedArray& operator[](const Name& name) const { return values_.at(name); }
  bool has(const Name& name) const { return values_.contains(name); }

  /// Gives a name a value from outside the program.
  void bind(const Name& name, SharedArray value) { values_[name] = std::move(value); }

 private:
  void run_input(const Input& input);
  void run_compute(const Compute& compute, int line);
  void run_loop(const Loop& loop);

  Accuracy accuracy_;
  size_t data_set_;
  std::unordered_map<Name, SharedArray> values_;
};

struct NamedArray {
  Name name;
  SharedArray array;
};

/// The outputs of a program, in order.
using Expected = std::vector<NamedArray>;

/// Throws InvalidProgram where behaviour is undefined.
Expected evaluate(const Program& program, const Accuracy& accuracy, size_t data_set = 0);

/// The share of the outputs' elements that are undetermined; see undetermined_count().
double undetermined_share(const Expected& expected);

}  // namespace gpufuzz
