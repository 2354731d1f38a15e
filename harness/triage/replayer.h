#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "harness/run/case_subject.h"
#include "harness/run/target.h"
#include "harness/triage/tester.h"

namespace gpufuzz {

/// How long to repeat a stored case or schedule. Without a number of runs, a replay goes on until
/// a pass means something, or until it has seen a failure and, if `wants_rate`, its rate too.
struct ReplayPlan {
  std::optional<int64_t> runs;
  bool wants_rate = false;
  std::optional<Kind> kind;  ///< The only one that counts.
};

/// `stored` is the rate that the file names. Throws EnvironmentError if an interrupt comes before
/// any failure.
Tally replay(const Experiment& experiment, const std::optional<Rate>& stored,
             const ReplayPlan& plan);

/// Runs stored cases, keeping one worker for each target that they ask for.
class Replayer {
 public:
  struct Result {
    const Target& target;
    Tally tally;
    CaseSubject& subject;
  };

  /// Throws as Target does, and InputError.
  Result replay(const Case& stored, const std::filesystem::path& path, const TargetChoice& choice,
                const ReplayPlan& plan);

  /// Starts it if need be. Throws as Target does.
  const Target& target(const TargetChoice& choice) { return *start(choice).target; }

  uint64_t executions() const;
  /// Running a stored case counts as matching.
  TimeSpent time_spent() const;

 private:
  struct Started {
    TargetChoice choice;
    std::unique_ptr<Target> target;
    std::unique_ptr<WorkerRunner> runner;
    std::unique_ptr<CaseSubject> subject;
    std::string missing;  ///< Why there is no target.
  };
  Started& start(const TargetChoice& choice);

  std::vector<Started> started_;
};

}  // namespace gpufuzz
