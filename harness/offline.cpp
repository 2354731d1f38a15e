#include "harness/offline.h"

#include "generators/case_source.h"
#include "generators/gmm.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"
#include "program/validate.h"
#include "reports/console.h"
#include "reports/values.h"

namespace gpufuzz {
namespace {

Expected evaluate_file(const std::filesystem::path& path, const TargetChoice& choice) {
  const Case read = read_case(path);
  Capabilities backend = every_capability();
  if (!choice.backend.empty() || !choice.worker.empty()) {
    backend.accuracy = Target(choice).capabilities().accuracy;
  }
  return trial_of_file(read, path, backend).expected(0);
}

}  // namespace

int print_generated(const TargetChoice& choice, const GenerationChoice& generation, uint64_t seed,
                    uint64_t index, std::ostream& out) {
  const Target target(choice);
  auto [family, generated] = CaseSource(generation.for_backend(target.capabilities()), seed)(index);
  generated.header = target.header();
  generated.header.seen.clear();
  generated.header.notes = {"Case " + std::to_string(index) + " of seed " + std::to_string(seed) +
                            ", family " + std::string(family)};
  out << print_case(generated);
  return kNothingNew;
}

int import_gmm(const std::filesystem::path& input, DType dtype,
               const std::filesystem::path& output) {
  if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored)) {
    throw InputError(output, 0, "is the file to import; give -o another name");
  }
  const GmmProblem problem = read_gmm(input, dtype);
  try {
    Case imported = gmm_gradient(problem);
    imported.header.notes = {"The GMM objective and its gradient, from " +
                             input.filename().string()};
    write_file(output, print_case(imported));
  } catch (const InvalidProgram& error) {
    throw InputError(input, 0, error.what());
  }
  return kNothingNew;
}

int print_evaluated(const std::filesystem::path& path, const TargetChoice& choice, bool as_json,
                    std::ostream& out) {
  const Expected expected = evaluate_file(path, choice);
  out << (as_json ? values_json(expected) : values_text(expected));
  return kNothingNew;
}

int check_outputs(const std::filesystem::path& path, const std::filesystem::path& outputs,
                  const TargetChoice& choice, std::ostream& out) {
  int status = kNothingNew;
  for (const auto& [expected, bytes] : read_outputs(outputs, evaluate_file(path, choice))) {
    if (const auto mismatch = compare_output(expected, bytes.data())) {
      out << "WRONG " << describe(*mismatch) << "\n";
      status = kNewFinding;
    } else {
      const int64_t vague = undetermined_count(*expected.array);
      out << "ok " << expected.name << ": " << counted(expected.array->size(), "element")
          << (vague > 0 ? ", " + std::to_string(vague) + " undetermined" : "") << "\n";
    }
  }
  return status;
}

}  // namespace gpufuzz
