#pragma once

#include "harness/reduce/reduction.h"
#include "harness/triage/known/manifest.h"
#include "harness/triage/known/signature.h"

namespace gpufuzz {

/// A row of a corpus that expects a failure, with its case.
struct KnownCase {
  ManifestRow row;
  Case stored;
};

/// Reads every case of the corpus, so that a mistake in one is found before anything runs. Returns
/// the cases that are expected to fail on the target. A case with huge arrays is slow to check, and
/// only such a case can have its bug, so those come only `with_huge`. Throws InputError.
std::vector<KnownCase> expected_failures(const std::filesystem::path& corpus, const Target& target,
                                         bool with_huge);

/// What a known case does tonight.
struct CheckedCase {
  Tally tally;
  /// Nothing unless it failed as it did when it was stored. It then excuses nothing.
  std::optional<Signature> signature;
  std::string instead;  ///< What it did in that event.
};

/// Runs the case. If its file has no signature that fits it, this works one out within `time`.
CheckedCase check_known_case(const KnownCase& known, CaseSubject& subject, Duration time);

/// Whether a stored signature still describes its case, and a run in which that failed.
bool is_signature_of(const Signature& signature, const Case& stored, const Verdict& failure,
                     const Capabilities& backend);

/// Reduces a failing case, without writing it anywhere, and generalises the result.
Signature work_out_signature(const Case& failing, const Tally& tally, CaseSubject& subject,
                             Duration time);

}  // namespace gpufuzz
