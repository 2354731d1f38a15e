#pragma once

#include <functional>

#include "harness/run/verdict.h"

// gpufuzz tests two subjects: a case on a worker, and a command under a schedule. Confirming,
// reducing, measuring and replaying see both through this interface.
namespace gpufuzz {

/// Where and how one run is made.
struct Attempt {
  size_t lane = 0;      ///< Which of the subject's workers runs it.
  uint64_t run = 0;     ///< Counts the repetitions of one experiment.
  double patience = 1;  ///< A factor on the time after which the run counts as a hang.
};

/// A case or a schedule that is ready to run. Each call runs it once and judges the run.
using Experiment = std::function<Verdict(const Attempt&)>;

/// How many runs each question about a failure is worth. That depends on what a run costs.
struct Effort {
  int64_t failures_to_confirm = 1;
  int64_t failures_to_estimate = 1;
  int64_t most_runs_to_estimate = 1;
  /// The failures in a row that count as "always": where runs are slow, and where they are quick.
  int64_t short_streak = 1;
  int64_t long_streak = 1;
  int64_t measured_runs = 1;
  int64_t measured_runs_if_rare = 1;  ///< If none of `measured_runs` fails.
  double patience = 1;                ///< For a reduction's candidates.
};

class Subject {
 public:
  virtual ~Subject() = default;

  /// How many experiments can run at once. The number never falls.
  virtual size_t lanes() const = 0;

  /// Makes the lane's next run start in a process that has run nothing yet.
  virtual void restart(size_t lane) = 0;

  virtual Effort effort(Kind kind) const = 0;
};

}  // namespace gpufuzz
