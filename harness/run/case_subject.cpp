#include "harness/run/case_subject.h"

#include "program/validate.h"

namespace gpufuzz {

std::vector<Runner*> CaseSubject::runners() const {
  std::vector<Runner*> all = borrow ? borrow() : std::vector<Runner*>();
  all.insert(all.begin(), runners_.begin(), runners_.end());
  return all;
}

std::optional<Experiment> CaseSubject::prepare(Case& candidate) const {
  try {
    for (size_t i = 0; i <= candidate.warmups.size(); ++i) {
      Program& program = i == 0 ? candidate.program : candidate.warmups[i - 1];
      validate(program);
      if (first_unsupported(program, backend_)) {
        return std::nullopt;
      }
    }
    return prepare(Trial(candidate, backend_));
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
}

Experiment CaseSubject::prepare(Trial trial) const {
  return [this, ready = std::make_shared<const Trial>(std::move(trial))](const Attempt& attempt) {
    return runners()[attempt.lane]->run(*ready, attempt);
  };
}

Effort CaseSubject::effort(Kind kind) const {
  // With 20 failures a rate is known to within about a quarter. A candidate that fails only 90% of
  // the time gets through a streak of 32 once in 30 tries, and 300 passes put a rate below 1%.
  Effort effort{.failures_to_estimate = 20,
                .most_runs_to_estimate = 600,
                .short_streak = 4,
                .long_streak = 32,
                .measured_runs = 20,
                .measured_runs_if_rare = 300};
  // A failure that ends the worker costs a restart each time, a compiler's error a compilation,
  // and a leak a collection on every pass. A race needs no luck.
  if (kind == Kind::Race || kind == Kind::Hang || kind == Kind::Crash || kind == Kind::Leak ||
      (kind == Kind::Error && backend_.compiles())) {
    effort.failures_to_estimate = 2;
    effort.short_streak = effort.long_streak = 1;
  }
  // Every candidate that hangs costs a whole deadline, so candidates get a short one.
  effort.patience = kind == Kind::Hang ? 0.15 : 1;
  return effort;
}

}  // namespace gpufuzz
