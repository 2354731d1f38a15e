#pragma once

#include "harness/reduce/candidates.h"
#include "harness/run/case_subject.h"

namespace gpufuzz {

/// The candidates of a case. Of a header they keep only the number of warm-up runs.
class CaseCandidates final : public Candidates<Case> {
 public:
  CaseCandidates(const CaseSubject& subject, Kind kind) : subject_(subject), kind_(kind) {}

  /// A validated case as the first candidate, without the stress that the backend lacks.
  Case start_from(Case failing) const;

  std::optional<Experiment> prepare(Case& candidate) const override;
  std::string text_of(const Case& candidate) const override;
  Case as_stored(const Case& candidate) const override;
  Passes openings() const override;
  Passes boosts() const override;
  Passes shrinks(const Case& best) const override;
  std::vector<Case> other_forms(const Best<Case>& best, const Case& candidate,
                                const Tally& seen) const override;

 private:
  const Capabilities& backend() const { return subject_.backend(); }
  std::optional<Case> with_part(const Case& best, size_t part, Program edited) const;
  Pass<Case> opening(std::string_view name,
                     std::function<std::vector<Program>(const Best<Case>&)> programs) const;

  const CaseSubject& subject_;
  Kind kind_;
};

}  // namespace gpufuzz
