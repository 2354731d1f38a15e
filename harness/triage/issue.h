#pragma once

#include <optional>

#include "program/case.h"
#include "reports/summary.h"

namespace gpufuzz {

struct WrittenIssue {
  std::vector<Attachment> files;  ///< The script, and then the text.
  Rate rate;                      ///< Of the script. It has no runs if it could not be run.
  std::string outcome;            ///< The same, in words.
};

/// Exports a reduced case to `name`/repro.py in the result folder, runs that script and its calm,
/// eager and CPU forms, and writes what they showed to `name`/issue.md. Nothing if its backend has
/// no such scripts, or the case is too large for one. Throws WriteError.
std::optional<WrittenIssue> write_issue(const Case& reduced, const std::filesystem::path& folder,
                                        const std::string& name);

}  // namespace gpufuzz
