#include "generators/property.h"

#include <rapidcheck.h>

#include "generators/case_source.h"
#include "reference/compare.h"

namespace gpufuzz {

rc::Gen<Case> cases(Ops ops, DTypes dtypes, const Accuracy& accuracy) {
  Capabilities runtime{.name = "the runtime", .dtypes = dtypes, .accuracy = accuracy};
  for (const Op op : ops.values()) {
    runtime.dtypes_of(op) = dtypes & signature_of(op).dtypes;
  }
  return cases(GeneratorOptions{runtime});
}

rc::Gen<Case> cases(const GeneratorOptions& options) {
  std::vector<rc::Gen<Case>> generators;
  for (const WeightedFamily& family : weighted_families(options)) {
    generators.push_back(family.generator);
  }
  // Another family's case would be no simpler, so only the case itself shrinks.
  return rc::gen::mapcat(rc::gen::noShrink(rc::gen::elementOf(std::move(generators))),
                         [](const rc::Gen<Case>& chosen) { return chosen; });
}

std::string mismatch_of(const Case& tried, const RunOp& run, const Accuracy& accuracy) {
  std::map<Name, HostArray> arrays;
  for (const Statement& statement : tried.program.statements) {
    if (const auto* input = statement.as<Input>()) {
      arrays[input->name].type = input->type;
      append_data(input->data_in(0), input->type, arrays[input->name].bytes);
    } else if (const auto* op = statement.as<Compute>()) {
      std::vector<HostArray> operands;
      for (const Name& name : op->operands) {
        operands.push_back(arrays.at(name));
      }
      const HostArray& result = arrays[op->name] = {op->type, run(*op, operands)};
      if (std::ssize(result.bytes) != op->type.bytes()) {
        return op->name + " has " + std::to_string(result.bytes.size()) + " bytes, and should be " +
               format_type(op->type);
      }
    } else if (statement.is<Loop>()) {
      throw InputError("mismatch_of() runs no loops; generate cases without them");
    }
  }
  for (const NamedArray& expected : evaluate(tried.program, accuracy)) {
    if (const auto wrong = compare_output(expected, arrays.at(expected.name).bytes.data())) {
      return describe(*wrong);
    }
  }
  return "";
}

}  // namespace gpufuzz
