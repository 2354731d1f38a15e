#pragma once

#include "harness/run/case_subject.h"
#include "harness/run/deadline.h"
#include "harness/triage/known/signature.h"

namespace gpufuzz {

/// A bug of the corpus, or one that this campaign has found.
struct Bug {
  std::string id;
  Signature signature;
};

/// A case with a run in which it failed.
struct Failing {
  Case program;
  Verdict failure;
};

/// Whether the failure has the bug's symptom and its case the bug's signature. This runs nothing.
bool resembles(const Bug& bug, const Failing& failing, const Capabilities& backend);

struct Match {
  enum class Result : uint8_t {
    Known,     ///< The bug accounts for the failure.
    Unproven,  ///< It resembles the bug, but did not fail again, or time ran out.
    New,
  };
  Result result = Result::New;
  std::string bug;  ///< Its id.
};

/// Tells whether failures are occurrences of known bugs, by repairing those bugs.
class Matcher {
 public:
  Matcher(std::vector<Bug> bugs, CaseSubject& subject)
      : bugs_(std::move(bugs)), subject_(subject) {}

  /// A failure is an occurrence of a bug that it resembles, if it passes without each part of that
  /// bug's signature in turn. If it fails without one, that repaired case has another bug, and
  /// takes the place of `failing`.
  Match match(Failing& failing, Deadline deadline) const;

  /// Whether a known bug alone could have caused this failure of a reduction's candidate. A new
  /// bug must not be reduced into a known one.
  bool could_explain(const Case& candidate, const Verdict& failure, size_t lane) const;

 private:
  enum class Finding : uint8_t { Occurrence, Remainder, NotThisBug, Unproven };

  Finding examine(const Bug& bug, Failing& failing, Deadline deadline) const;
  bool is_slight_at_source(const Bug& bug, const Case& failing) const;

  std::vector<Bug> bugs_;
  CaseSubject& subject_;
};

}  // namespace gpufuzz
