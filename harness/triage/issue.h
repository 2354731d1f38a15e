#pragma once

#include <optional>

#include "harness/run/deadline.h"
#include "harness/run/target.h"
#include "harness/run/verdict.h"
#include "reports/summary.h"

namespace gpufuzz {

/// Whether a script that died did so for the reason that its case failed, and not of another, such
/// as a missing module.
bool dies_as(const Captured& script, const Verdict& failure);

struct WrittenIssue {
  std::vector<Attachment> files;  ///< The script, and then the text.
  Rate rate;                      ///< Of the script. It has no runs if it could not be run.
  std::string outcome;            ///< The same, in words.
};

/// Exports a reduced case to a script in `name` within the result folder, runs that script and its
/// other forms, and writes what they showed to `name`/issue.md. Nothing if the target writes no
/// scripts, or the case is too large for one. Throws WriteError.
std::optional<WrittenIssue> write_issue(const Case& reduced, const Verdict& failure,
                                        const Target& target, const std::filesystem::path& folder,
                                        const std::string& name, Deadline deadline);

}  // namespace gpufuzz
