#pragma once

// The command under test: what it does when calm, and whether a stressed run departs from that.

#include "harness/run/command_run.h"
#include "harness/run/output_pattern.h"
#include "harness/run/subject.h"
#include "harness/triage/statistics.h"

namespace gpufuzz::exec {

/// For a command whose runs have `timings`.
constexpr std::string_view kAutotuningWarning =
    "the program times its own GPU work, as an autotuner does, so a stall can make it pick another "
    "algorithm, which rounds differently";

class CommandSubject final : public Subject {
 public:
  /// Calm runs that are compared with each other before any difference from them is believed.
  static constexpr int kCalmRuns = 3;

  explicit CommandSubject(Setup setup) : setup_(std::move(setup)) {}

  /// Makes a warm-up run and more until kCalmRuns have passed or, if `hurried`, one in all. Returns
  /// false if the command runs out of memory. Throws EnvironmentError if it does not use CUDA, and
  /// InputError if it never succeeds or its output cannot be compared.
  bool start(bool hurried = false);

  /// Learns from further calm runs until there have been `count`.
  void calm_runs_up_to(int64_t count);

  Run run(const Actions& actions, bool trace_memory = false);

  /// A run passes if it is like the calm ones, or if it failed cleanly when `actions` took its
  /// memory away.
  Verdict judge(std::shared_ptr<const Run> run, const Actions& actions) const;

  Experiment prepare(Actions actions);

  size_t lanes() const override { return 1; }
  /// Every run has a process of its own already.
  void restart(size_t /*lane*/) override {}
  Effort effort(Kind kind) const override;

  /// How long a run may take, once there have been some without stress.
  Duration timeout() const;

  const Setup& setup() const { return setup_; }
  /// The last calm run that succeeded or, if the command ran out of memory, that one.
  const Run& calm_run() const { return calm_run_; }
  const Tally& calm_rate() const { return calm_rate_; }
  /// How a calm run failed, if one did.
  const std::string& calm_failure() const { return calm_failure_; }
  size_t varying_words() const { return pattern_ ? pattern_->varying() : 0; }
  std::vector<std::string> ignored_output() const {
    return pattern_ ? pattern_->ignored() : std::vector<std::string>();
  }
  const StressCounts& stress() const { return stress_; }
  int executions() const { return executions_; }

 private:
  void learn_from(Run run);
  Verdict compare_with_calm_runs(const Run& run, const Actions& actions) const;

  Setup setup_;
  Run calm_run_;
  Tally calm_rate_;
  std::string calm_failure_;
  std::vector<std::string> calm_outputs_;
  std::optional<OutputPattern> pattern_;
  uint64_t calm_refusals_ = 0;
  Duration slowest_calm_run_{};
  StressCounts stress_;
  int executions_ = 0;
};

}  // namespace gpufuzz::exec
