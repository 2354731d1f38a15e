#pragma once

#include "harness/reduce/reduction.h"
#include "harness/run/target.h"

namespace gpufuzz {

/// An earlier build of the runtime under test. A bug that it has too is no regression.
class Baseline {
 public:
  /// Starts its worker once, to see that it works. Throws EnvironmentError if it does not.
  Baseline(TargetChoice choice, const Environment& environment);

  const Target& target() const { return *target_; }
  CaseSubject& subject() { return subject_; }
  WorkerRunner& runner() { return *runner_; }

  /// How often the reduced case fails there in the same way. It has no runs if it cannot run there.
  Tally replay(const Repro& repro, const Symptom& symptom, Deadline deadline);

 private:
  std::unique_ptr<Target> target_;
  std::unique_ptr<WorkerRunner> runner_;
  CaseSubject subject_;
};

}  // namespace gpufuzz
