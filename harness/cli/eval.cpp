#include <iostream>
#include "harness/cli/command_line.h"
#include "reports/values.h"

namespace gpufuzz {
namespace {

struct EvalFlags {
  TargetFlags target;
  Flag path;
  bool json = false;
};

int print_evaluated(const EvalFlags& flags, Console& /*console*/) {
  const Expected expected = evaluate_file(*flags.path, flags.target.choice());
  std::cout << (flags.json ? values_json(expected) : values_text(expected));
  return kNothingNew;
}

}  // namespace

void add_eval_command(CommandLine& line) {
  const auto [eval, flags] =
      line.add("eval", "Print a case's expected outputs and their error bounds", print_evaluated);
  add_target_flags(eval, flags->target);
  add_option(eval, "CASE", flags->path, "", "The case")->required();
  eval->add_flag("--json", flags->json, "Print every element, as JSON");
}

}  // namespace gpufuzz
