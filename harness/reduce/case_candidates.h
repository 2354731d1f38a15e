#pragma once

#include "harness/reduce/candidates.h"
#include "harness/triage/known/matching.h"

namespace gpufuzz {

/// Whether the case needs more warm-up programs than a person would read.
bool has_long_history(const Case& failing);

/// The candidates of a case. Of a header they keep only the number of warm-up runs.
class CaseCandidates final : public Candidates<Case> {
 public:
  /// With a matcher, no candidate is accepted that one of its bugs could explain.
  CaseCandidates(const CaseSubject& subject, Kind kind, const Matcher* known = nullptr)
      : subject_(subject), kind_(kind), known_(known) {}

  /// A validated case as the first candidate, without the stress that the backend lacks.
  Case start_from(Case failing) const;

  /// If it is set, no candidate is run that lacks what it asks for.
  std::function<bool(const Program&)> required;

  std::optional<Experiment> prepare(Case& candidate) const override;
  std::string text_of(const Case& candidate) const override;
  Case as_stored(const Case& candidate) const override;
  Passes openings() const override;
  Passes boosts() const override;
  Passes shrinks(const Case& best) const override;
  bool has_slipped(const Case& candidate, const Verdict& failure, size_t lane) const override;
  std::vector<Case> other_forms(const Best<Case>& best, const Case& candidate,
                                const Tally& seen) const override;

 private:
  const Capabilities& backend() const { return subject_.backend(); }
  std::optional<Case> with_part(const Case& best, size_t part, Program edited) const;
  Pass<Case> opening(std::string_view name,
                     std::function<std::vector<Program>(const Best<Case>&)> programs) const;

  const CaseSubject& subject_;
  Kind kind_;
  const Matcher* known_;
};

}  // namespace gpufuzz
