#pragma once

#include <filesystem>

#include "harness/run/target.h"
#include "harness/triage/statistics.h"
#include "reports/summary.h"

namespace gpufuzz {

/// A finding on its way through the stages, for either subject. Each stage adds what it learns.
struct Draft {
  Finding finding;       ///< Its id, the names of its files, and where it comes from.
  Verdict first;         ///< The failure that began it.
  Tally measured;        ///< Of the reduced file.
  std::string original;  ///< The texts of the two files. Both may have one name.
  std::string reduced;
  std::vector<std::pair<Attachment, std::string>> attachments;

  /// Takes `shown` as the reduced case. `finding.reduced` has to be set.
  void show(const Case& shown, const Target& target, const std::filesystem::path& folder);
};

/// The one place that writes a finding's files, unless `folder` is empty. Returns the finding as
/// the summary is to list it. Throws WriteError.
Finding write_finding(const Draft& draft, const std::filesystem::path& folder);

/// The text of a case as it failed on the target.
std::string text_of_failure(Case failing, const Verdict& failure, const Target& target);

}  // namespace gpufuzz
