#include "reference/interpreter.h"

#include "program/gradient.h"
#include "program/validate.h"
#include "reference/allowance.h"
#include "reference/ball.h"
#include "reference/call.h"
#include "reference/memo.h"
#include "reference/regrouping.h"
#include "reference/smoothness.h"

namespace gpufuzz {

void Interpreter::run(const Statement& statement, std::span<const Statement> before) {
  if (const auto* input = statement.as<Input>()) {
    run_input(*input);
  } else if (const auto* compute = statement.as<Compute>()) {
    try {
      run_compute(*compute, before);
    } catch (const UndefinedBehaviour& error) {
      const std::string where =
          data_set_ == 0 ? "" : " in data set " + std::to_string(data_set_ + 1);
      throw InvalidProgram(
          statement.line, in_quotes(compute->name) + " is undefined" + where + ": " + error.what());
    }
  } else if (const auto* loop = statement.as<Loop>()) {
    run_loop(*loop);
  }
}

void Interpreter::run(const Block& block) {
  for (size_t i = 0; i < block.size(); ++i) {
    run(block[i], std::span(block).first(i));
  }
}

void Interpreter::run_input(const Input& input) {
  const Data& data = input.data_in(data_set_);
  Memo* memo = Memo::current(accuracy_);
  if (const auto* known = memo != nullptr ? memo->find(input.type, data) : nullptr) {
    return bind(input.name, known->array);
  }
  Bytes bytes;
  append_data(data, input.type, bytes);
  Array array = array_from_bytes(input.type, bytes.data());
  const Rounding rounding(input.type.dtype, Op::Fill, accuracy_);
  set_balls(array,
            [rounding, reals = array.reals.data()](int64_t i) { return rounding.given(reals[i]); });
  bind(input.name, std::make_shared<const Array>(std::move(array)));
  if (memo != nullptr) {
    memo->keep({data, std::move(bytes), values_.at(input.name)});
  }
}

void Interpreter::run_compute(const Compute& compute, std::span<const Statement> before) {
  if (is_huge(compute.type)) {
    huge_[compute.name] = compute;
    return;
  }
  const auto finish = [&](Array result) {
    bind(compute.name, std::make_shared<const Array>(std::move(result)));
  };
  if (compute.op == Op::Gradient) {
    return finish(evaluate_gradient(compute, before));
  }
  std::vector<SharedArray> operands;
  operands.reserve(compute.operands.size());
  for (const Name& name : compute.operands) {
    if (!huge_.empty() && huge_.contains(name)) {
      return finish(probe(compute, huge_, values_, accuracy_));
    }
    operands.push_back(values_.at(name));
  }
  Memo* memo = Memo::current(accuracy_);
  if (SharedArray known = memo != nullptr ? memo->find(compute, operands) : nullptr) {
    return bind(compute.name, std::move(known));
  }
  if (is_composite(compute.op)) {
    finish(evaluate_composite(compute, operands));
  } else {
    Array result = evaluate_op({compute, operands, accuracy_});
    result.terms.reset();
    result.choices.clear();
    if (accuracy_.reassociates) {
      allow_for_regrouping(compute, operands, accuracy_, result);
    }
    finish(std::move(result));
  }
  if (memo != nullptr) {
    memo->keep(compute, std::move(operands), values_.at(compute.name));
  }
}

Array Interpreter::evaluate_composite(const Compute& compute,
                                      std::span<const SharedArray> operands) const {
  const Allowance& allowance = composite_of(compute.op).allowance;
  std::vector<Type> types;
  for (const SharedArray& operand : operands) {
    types.push_back(operand->type);
  }
  const Block body = body_of(compute.op, compute.attributes, types);
  Interpreter inside(accuracy_, data_set_);
  if (is_half(compute.subject)) {
    inside.accuracy_.wide_sums =
        accuracy_.wide_sums.has(compute.op) ? Ops{Op::Fold, Op::Matmul} : Ops{};
  }
  for (size_t i = 0; i < body.size(); ++i) {
    if (i < operands.size()) {
      inside.bind(body[i].as<Input>()->name, std::make_shared<const Array>(as_operand_of_body(
                                                 *operands[i], allowance.of_operand(i))));
    } else {
      inside.run_compute(*body[i].as<Compute>(), {});
    }
  }
  Array result = as_result_of_body(*inside[body.back().as<Compute>()->name], allowance);
  result = with_declared_error(std::move(result), compute.op, accuracy_);
  if (allowance.any_tied_index) {
    allow_tied_indices(compute, *operands[0], result);
  }
  return result;
}

Array Interpreter::evaluate_gradient(const Compute& gradient,
                                     std::span<const Statement> before) const {
  // A runtime's own formula for a derivative may take this many roundings for each of ours.
  constexpr double kOtherFormulas = 4;
  Interpreter backward = *this;
  backward.accuracy_.reassociates = true;
  // It may take a matrix product as an elementwise one and a sum.
  backward.accuracy_.rounded_products = true;
  backward.accuracy_.steps = kOtherFormulas;
  try {
    const BackwardPass pass = backward_pass(before, gradient);
    for (const Compute& compute : pass.varying) {
      std::vector<const Array*> operands;
      for (const Name& name : compute.operands) {
        operands.push_back(values_.at(name).get());
      }
      if (!is_smooth(compute, operands, *values_.at(compute.name))) {
        throw UndefinedBehaviour(in_quotes(compute.name) + " has no derivative at its operands");
      }
    }
    for (const Statement& statement : pass.statements) {
      backward.run(statement);
      const Name& name = statement.as<Compute>()->name;
      if (const auto crossing = pass.crossings.find(name); crossing != pass.crossings.end()) {
        backward.bind(name, std::make_shared<const Array>(
                                as_operand_of_body(*backward[name], crossing->second)));
      }
    }
    return *backward[pass.result];
  } catch (const InputError& error) {
    throw UndefinedBehaviour(error.what());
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

Bytes input_bytes(const Program& program, const Accuracy& accuracy, size_t data_set) {
  int64_t size = 0;
  for_each<Input>(program.statements, [&](const Input& input) { size += input.type.bytes(); });
  Bytes bytes;
  bytes.reserve(size);
  const Memo* memo = Memo::current(accuracy);
  for_each<Input>(program.statements, [&](const Input& input) {
    const Data& data = input.data_in(data_set);
    if (const auto* known = memo != nullptr ? memo->find(input.type, data) : nullptr) {
      bytes.insert(bytes.end(), known->bytes.begin(), known->bytes.end());
    } else {
      append_data(data, input.type, bytes);
    }
  });
  return bytes;
}

bool is_undetermined(const Expected& expected) { return undetermined_share(expected) == 1; }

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
