#pragma once

#include <filesystem>

#include "harness/runner.h"
#include "reports/summary.h"

namespace gpufuzz {

/// Gives a finding what the reports draw. `failure` is a run of `shown`. A leak is run once more,
/// for its measurements.
void add_evidence(Finding& finding, const Case& shown, const Verdict& failure, WorkerRunner& runner,
                  const Capabilities& backend);

/// Writes what the worker said, if anything, beside the finding's original case.
void attach_log(Finding& finding, const Verdict& failure, const std::filesystem::path& folder);

}  // namespace gpufuzz
