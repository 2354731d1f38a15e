#include "harness/triage/export.h"

#include "backends/python/export.h"
#include "harness/run/target.h"

namespace gpufuzz {
namespace {

void refuse_long_data(const Program& program, const std::filesystem::path& path) {
  // Past this, no one could read the program and few compilers would take it.
  constexpr int64_t kMostElements = 1 << 20;
  int64_t elements = 0;
  for_each<Input>(program.statements, [&](const Input& x) { elements += x.type.elements(); });
  for (const Value& output : outputs_of(program)) {
    elements += output.type.elements();
  }
  if (elements > kMostElements) {
    throw InputError(path, 0, "has more than 2^20 elements to spell out; reduce it first");
  }
}

bool one_run_decides(const Header& header) {
  return header.warm_runs == 0 && (!header.rate || header.rate->fails == header.rate->runs);
}

}  // namespace

Script export_case(const Case& read, const std::filesystem::path& path,
                   const ExportChoice& choice) {
  Case fitted{read.header};
  Exported exported{fitted, runtime_of(choice.backend)};
  exported.brief = !choice.full && one_run_decides(read.header);
  exported.nofib = choice.nofib;
  Capabilities declared;
  auto* write = python::write_script;
  if (choice.worker.empty()) {
    const Exporter& exporter = exporter_for(exported.runtime);
    // A bare name takes the device on which the case failed.
    const bool inherits = choice.backend.find(':') == std::string::npos &&
                          runtime_of(read.header.backend) == exported.runtime;
    const std::string full = canonical_backend(inherits ? read.header.backend : choice.backend);
    exported.device = full.substr(std::min(exported.runtime.size() + 1, full.size()));
    declared = exporter.declared(exported.runtime, exported.device);
    declared.name = full;
    write = exporter.write;
  } else {
    exported.worker = own_worker_spec(choice.worker).command;
    declared = *choice.declared;
  }
  refuse_long_data(read.program, path);
  if (const auto lacking = first_unsupported(read.program, declared)) {
    throw InputError(path, 0, "needs " + *lacking + ", which " + declared.name + " lacks");
  }
  const Trial trial = trial_of_file(read, path, declared);
  fitted.program = trial.program();
  for (size_t data_set = 0; data_set < data_set_count(read.program); ++data_set) {
    exported.expected.push_back(trial.expected(data_set));
  }
  try {
    return write(exported);
  } catch (const InputError& error) {
    throw InputError(path, 0, error.what());
  }
}

}  // namespace gpufuzz
