#include "harness/triage/export.h"

#include "backends/export/exporters.h"
#include "harness/run/target.h"

namespace gpufuzz {

std::string export_case(const Case& read, const std::filesystem::path& path,
                        const std::string& backend) {
  const std::string runtime = runtime_of(backend);
  const Exporter& exporter = exporter_for(runtime);
  // A bare name takes the device on which the case failed.
  const bool inherits =
      backend.find(':') == std::string::npos && runtime_of(read.header.backend) == runtime;
  const std::string full = canonical_backend(inherits ? read.header.backend : backend);
  // Past this, no one could read the program and few compilers would take it.
  constexpr int64_t kMostElements = 1 << 20;
  int64_t elements = 0;
  for_each<Input>(read.program.statements, [&](const Input& x) { elements += x.type.elements(); });
  for (const Value& output : outputs_of(read.program)) {
    elements += output.type.elements();
  }
  if (elements > kMostElements) {
    throw InputError(path, 0, "has more than 2^20 elements to spell out; reduce it first");
  }
  const std::string device = full.substr(std::min(runtime.size() + 1, full.size()));
  const Capabilities declared = exporter.declared(runtime, device);
  if (const auto lacking = first_unsupported(read.program, declared)) {
    throw InputError(path, 0, "needs " + *lacking + ", which " + full + " lacks");
  }
  const Trial trial = trial_of_file(read, path, declared);
  const Case fitted{read.header, {}, trial.program()};
  Exported exported{fitted, runtime, device};
  for (size_t data_set = 0; data_set < data_set_count(read.program); ++data_set) {
    exported.expected.push_back(trial.expected(data_set));
  }
  try {
    return exporter.write(exported);
  } catch (const InputError& error) {
    throw InputError(path, 0, error.what());
  }
}

}  // namespace gpufuzz
