#pragma once

#include <filesystem>

#include "harness/run/target.h"
#include "harness/triage/known/manifest.h"
#include "harness/triage/known/signature.h"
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

  /// The run whose values the reports show.
  const Verdict& failure() const { return measured.fails > 0 ? measured.failure : first; }

  void identify(const std::string& backend, const Signature& signature);

  /// Notes the row of a corpus that the finding comes from.
  void cite(const ManifestRow& row);

  /// As show(), for a stored case. Its copy gets the values and the rate that were just measured.
  void show_stored(Case stored, const Target& target, const std::filesystem::path& folder);

  /// Takes `shown` as the reduced case. `finding.reduced` has to be set.
  void show(const Case& shown, const Target& target, const std::filesystem::path& folder);
};

/// "case-7.reduced.case".
std::string reduced_name(uint64_t index);

/// The first draft for case `index` of a campaign.
Draft draft_of_case(uint64_t index, const Case& failing, const Verdict& failure,
                    const Target& target);

/// The one place that writes a finding's files, unless `folder` is empty. Returns the finding as
/// the summary is to list it. Throws WriteError.
Finding write_finding(const Draft& draft, const std::filesystem::path& folder);

/// The text of a case as it failed on the target.
std::string text_of_failure(Case failing, const Verdict& failure, const Target& target);

}  // namespace gpufuzz
