#pragma once

// One test under a schedule, and what can be learnt from running it again.

#include "harness/races/race_finding.h"
#include "harness/suite/test_process.h"
#include "harness/triage/command_report.h"

namespace gpufuzz::exec {

class TestSubject final : public Subject {
 public:
  /// `setup` has the command that would run this test alone.
  TestSubject(TestProcess& process, Setup setup) : process_(process), setup_(std::move(setup)) {}

  Run run(const Actions& actions);

  /// Reruns a test that has passed with the race's first access stalled, and notes in `race` what
  /// that did.
  void confirm(RaceFinding& race);

  /// Reruns a test that has passed, as `baseline` shows, under stalls and poison. Returns the
  /// reduced schedule of a failure that comes again, and that the test does not have by itself.
  std::optional<ExecFinding> search(const Run& baseline);

  size_t lanes() const override { return 1; }
  /// The process is pytest's, and holds the other tests' fixtures.
  void restart(size_t /*lane*/) override {}
  Effort effort(Kind kind) const override;

  const Setup& setup() const { return setup_; }
  int executions() const { return executions_; }
  const StressCounts& stress() const { return stress_; }
  /// Whether the test has failed when it was merely run again, so that reruns show nothing.
  bool fails_when_repeated() const { return fails_when_repeated_; }

 private:
  Experiment prepare(Actions actions);
  bool passes_without_stress();

  TestProcess& process_;
  Setup setup_;
  int executions_ = 0;
  StressCounts stress_;
  bool fails_when_repeated_ = false;
};

}  // namespace gpufuzz::exec
