#pragma once

#include <optional>

#include "harness/run/deadline.h"
#include "harness/run/subject.h"
#include "harness/triage/statistics.h"
#include "harness/triage/symptom.h"

namespace gpufuzz {

/// Repeats an experiment until `enough` says so, which it is asked after each run. Only failures
/// with `symptom` count; without one, the kind is that of the first failure.
Tally repeat(const Experiment& experiment, std::optional<Symptom> symptom,
             const std::function<bool(const Tally&)>& enough, Attempt attempt = {});

/// The answer to a question about a rate, with the runs that it took.
struct RateTest {
  bool holds = false;
  Tally seen;
};

/// Asks how often experiments fail in one way, on either subject.
class Tester {
 public:
  /// A test that is under way at the deadline counts as passing. Only measuring goes on after
  /// it, for half of `overtime`.
  Tester(Subject& subject, Symptom symptom, Deadline deadline = {}, Duration overtime = {});

  const Symptom& symptom() const { return symptom_; }
  Kind kind() const { return symptom_.kind; }
  size_t lanes() const { return subject_.lanes(); }
  bool expired() const { return deadline_.passed(); }

  Tester until(Deadline deadline) const { return {subject_, symptom_, deadline}; }
  Tester in_overtime() const { return until(deadline_.extended(overtime_)); }
  Tester with_symptom(Symptom symptom) const {
    return {subject_, std::move(symptom), deadline_, overtime_};
  }

  /// Runs it until it fails, at most `most_runs` times.
  Tally first_failure(const Experiment& experiment, int64_t most_runs, size_t lane = 0) const;

  /// The symptom of the tally's failure. Its message is left out if it varies from run to run.
  Symptom steady_symptom(const Experiment& experiment, const Tally& tally) const;

  /// Whether a stored case that had the rate `stored` still fails, and a quick look at how often.
  Tally check(const Experiment& experiment, const std::optional<Rate>& stored) const;

  /// Whether the failure comes again in a fresh process, and then how often.
  std::optional<Tally> confirm(const Experiment& experiment, int64_t most_runs = INT64_MAX) const;

  /// Runs it until its rate is known well enough to reduce by.
  Tally estimate(const Experiment& experiment, size_t lane = 0,
                 int64_t most_runs = INT64_MAX) const;

  /// Whether it fails about as often as `rate`, and not less than half as often. At a rate of 1 it
  /// has to fail every time.
  RateTest fails_like(const Experiment& experiment, double rate, size_t lane = 0) const;

  /// The same in a process that has run nothing else.
  RateTest fails_like_when_fresh(const Experiment& experiment, double rate, size_t lane) const;

  /// The rate to report: half of the runs in one fresh process, and half in another.
  Tally measure(const Experiment& experiment) const;

 private:
  RateTest test_rate(const Experiment& experiment, double rate, size_t lane,
                     int64_t least_streak) const;

  Subject& subject_;
  Symptom symptom_;
  Deadline deadline_;
  Duration overtime_;
  Effort effort_;
};

}  // namespace gpufuzz
