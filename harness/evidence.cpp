#include "harness/evidence.h"

#include "harness/interrupt.h"
#include "program/files.h"

namespace gpufuzz {

void add_evidence(Finding& finding, const Case& shown, const Verdict& failure, WorkerRunner& runner,
                  const Capabilities& backend) {
  finding.memory.granule = backend.memory.granule;
  finding.lazy = backend.lazy;
  if (failure.mismatch) {
    finding.values = sample_values(*failure.mismatch);
  }
  if (failure.kind == Kind::Leak && !interrupted()) {
    const Trial trial(shown, backend);
    runner.restart();
    runner.submit(trial);
    finding.memory.measured = sample_memory(runner.collect().report.memory);
  }
}

void attach_log(Finding& finding, const Verdict& failure, const std::filesystem::path& folder) {
  if (!failure.log.empty()) {
    const auto name = std::filesystem::path(finding.original).replace_extension("log");
    write_file(folder / name, failure.log);
    finding.files.push_back({std::string(kLogLabel), name});
  }
}

}  // namespace gpufuzz
