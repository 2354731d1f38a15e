#include <iostream>
#include "harness/cli/command_line.h"
#include "reference/compare.h"
#include "reports/values.h"

namespace gpufuzz {
namespace {

struct CheckFlags {
  TargetFlags target;
  Flag path;
  Flag outputs;
};

int check_outputs(const CheckFlags& flags, Console& /*console*/) {
  int status = kNothingNew;
  Expected judged;
  for (const auto& [expected, bytes] :
       read_outputs(*flags.outputs, evaluate_file(*flags.path, flags.target.choice()))) {
    judged.push_back(expected);
    if (const auto mismatch = compare_output(expected, bytes.data())) {
      std::cout << "WRONG " << describe(*mismatch) << "\n";
      status = kNewFinding;
    } else {
      const int64_t vague = undetermined_count(*expected.array);
      std::cout << "ok " << expected.name << ": " << counted(expected.array->size(), "element")
                << (vague > 0 ? ", " + std::to_string(vague) + " undetermined" : "") << "\n";
    }
  }
  if (status == kNothingNew && is_undetermined(judged)) {
    throw EnvironmentError(
        "the check was blind: no element is determined, so any value would pass");
  }
  return status;
}

}  // namespace

void add_check_command(CommandLine& line) {
  const auto [check, flags] =
      line.add("check", "Judge outputs that were computed elsewhere", check_outputs);
  add_target_flags(check, flags->target);
  add_option(check, "CASE", flags->path, "", "The case")->required();
  add_option(check, "--outputs", flags->outputs, "FILE", R"(JSON: {"name": [flat values]})")
      ->required();
}

}  // namespace gpufuzz
