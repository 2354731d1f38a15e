#include "reference/op_by_op.h"

#include <functional>
#include <set>

#include "program/validate.h"
#include "reference/ball.h"

namespace gpufuzz {
namespace {

/// Runs the program, and goes on from what `observe` returns for each output. Null stops the run.
void follow(const Program& program, const Accuracy& accuracy, size_t data_set,
            const std::function<SharedArray(const NamedArray&)>& observe) {
  std::set<Name> outputs;
  for (const Value& output : outputs_of(program)) {
    outputs.insert(output.name);
  }
  Interpreter values(accuracy, data_set);
  for (const Statement& statement : program.statements) {
    values.run(statement);
    for (const Value& value : values_defined(statement)) {
      if (!outputs.contains(value.name)) {
        continue;
      }
      const SharedArray seen = observe({value.name, values[value.name]});
      if (seen == nullptr) {
        return;
      }
      // The next op may flush what this one gave, as it may an input.
      Array given = *seen;
      const Rounding rounding(given.type.dtype, Op::Fill, accuracy);
      for (int64_t i = 0; i < std::ssize(given.reals); ++i) {
        given.set(i, given.radius(i) == 0 ? rounding.given(given.reals[i]) : given.ball(i));
      }
      values.bind(value.name, std::make_shared<const Array>(std::move(given)));
    }
  }
}

}  // namespace

std::optional<Program> with_inexact_outputs(const Program& program, const Accuracy& accuracy) {
  bool differentiates = false;
  for_each<Compute>(program.statements,
                    [&](const Compute& compute) { differentiates |= compute.op == Op::Gradient; });
  if (differentiates) {
    return std::nullopt;
  }
  std::set<Name> outputs;
  for (const Value& output : outputs_of(program)) {
    outputs.insert(output.name);
  }
  Interpreter values(accuracy, 0);
  values.run(program.statements);
  Program observed{program.settings, {}};
  for (const Statement& statement : program.statements) {
    observed.statements.push_back(statement);
    for (const Value& value : values_defined(statement)) {
      if (is_float(value.type.dtype) && values.has(value.name) &&
          !values[value.name]->radii.empty() && !outputs.contains(value.name)) {
        observed.statements.push_back({Output{{value.name}}});
      }
    }
  }
  return observed;
}

SharedArray as_rounded(const Array& array) {
  Array rounded = array_from_bytes(array.type, array_to_bytes(array).data());
  for (int64_t i = 0; i < std::ssize(array.radii); ++i) {
    rounded.set_radius(i, array.radii[i] == kUndetermined ? kUndetermined : 0);
  }
  return std::make_shared<const Array>(std::move(rounded));
}

Expected expect_op_by_op(const Program& program, const Accuracy& accuracy, size_t data_set) {
  Expected expected;
  follow(program, accuracy, data_set, [&](const NamedArray& output) {
    expected.push_back(output);
    return as_rounded(*output.array);
  });
  return expected;
}

std::optional<Mismatch> compare_op_by_op(const Program& program, const Accuracy& accuracy,
                                         size_t data_set, std::span<const uint8_t> bytes) {
  std::map<Name, const uint8_t*> starts;
  for (const Value& output : outputs_of(program)) {
    starts[output.name] = bytes.data();
    bytes = bytes.subspan(output.type.bytes());
  }
  std::optional<Mismatch> mismatch;
  try {
    follow(program, accuracy, data_set, [&](const NamedArray& output) -> SharedArray {
      const uint8_t* actual = starts.at(output.name);
      mismatch = compare_output(output, actual);
      return mismatch ? nullptr
                      : std::make_shared<const Array>(array_from_bytes(output.array->type, actual));
    });
  } catch (const InvalidProgram&) {
    return std::nullopt;  // An undetermined element took a value for which a later op is undefined.
  }
  return mismatch;
}

}  // namespace gpufuzz
