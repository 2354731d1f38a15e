#include "reference/interpreter.h"

#include "program/validate.h"
#include "reference/ball.h"
#include "reference/call.h"
#include "reference/regrouping.h"

namespace gpufuzz {

void Interpreter::run(const Statement& statement) {
  if (const auto* input = statement.as<Input>()) {
    run_input(*input);
  } else if (const auto* compute = statement.as<Compute>()) {
    run_compute(*compute, statement.line);
  } else if (const auto* loop = statement.as<Loop>()) {
    run_loop(*loop);
  }
}

void Interpreter::run(const Block& block) {
  for (const Statement& statement : block) {
    run(statement);
  }
}

void Interpreter::run_input(const Input& input) {
  Bytes bytes;
  append_data(input.data_in(data_set_), input.type, bytes);
  Array array = array_from_bytes(input.type, bytes.data());
  const Rounding rounding(input.type.dtype, Op::Fill, accuracy_);
  for (int64_t i = 0; i < std::ssize(array.reals); ++i) {
    array.set(i, rounding.given(array.reals[i]));
  }
  bind(input.name, std::make_shared<const Array>(std::move(array)));
}

void Interpreter::run_compute(const Compute& compute, int line) {
  std::vector<SharedArray> operands;
  operands.reserve(compute.operands.size());
  for (const Name& name : compute.operands) {
    operands.push_back(values_.at(name));
  }
  try {
    Array result = evaluate_op({compute, operands, accuracy_});
    result.terms.reset();
    if (accuracy_.reassociates) {
      allow_for_regrouping(compute, operands, accuracy_, result);
    }
    bind(compute.name, std::make_shared<const Array>(std::move(result)));
  } catch (const UndefinedBehaviour& error) {
    const std::string where = data_set_ == 0 ? "" : " in data set " + std::to_string(data_set_ + 1);
    throw InvalidProgram(line,
                         in_quotes(compute.name) + " is undefined" + where + ": " + error.what());
  }
}

void Interpreter::run_loop(const Loop& loop) {
  std::vector<SharedArray> current;
  current.reserve(loop.carried.size());
  for (const Carried& carried : loop.carried) {
    current.push_back(values_.at(carried.initial));
  }
  for (int64_t pass = 0; pass < loop.passes; ++pass) {
    for (size_t i = 0; i < current.size(); ++i) {
      bind(loop.carried[i].parameter, current[i]);
    }
    run(loop.body);
    for (size_t i = 0; i < current.size(); ++i) {
      current[i] = values_.at(loop.carried[i].next);
    }
  }
  for (size_t i = 0; i < current.size(); ++i) {
    bind(loop.carried[i].result, current[i]);
  }
}

Expected evaluate(const Program& program, const Accuracy& accuracy, size_t data_set) {
  Interpreter interpreter(accuracy, data_set);
  interpreter.run(program.statements);
  Expected expected;
  for_each<Output>(program.statements, [&](const Output& output) {
    for (const Name& name : output.names) {
      expected.push_back({name, interpreter[name]});
    }
  });
  return expected;
}

double undetermined_share(const Expected& expected) {
  int64_t undetermined = 0;
  int64_t elements = 0;
  for (const NamedArray& output : expected) {
    undetermined += undetermined_count(*output.array);
    elements += output.array->size();
  }
  return elements == 0 ? 0 : static_cast<double>(undetermined) / static_cast<double>(elements);
}

}  // namespace gpufuzz
