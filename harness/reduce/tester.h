#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/runner.h"

namespace gpufuzz {

/// The outcome of repeating a trial.
struct Tally {
  int64_t fails = 0;
  int64_t runs = 0;
  Verdict failure;      ///< The first, if there was one.
  int64_t excused = 0;  ///< The runs that ran out of memory as the contract allows.

  double rate() const {
    return runs == 0 ? 0 : static_cast<double>(fails) / static_cast<double>(runs);
  }
  void add(const Tally& more);
};

/// Repeats a trial until `enough` says so, which it is asked after each run. Only failures of
/// `kind` count; without one, the kind is that of the first failure.
Tally repeat(Runner& runner, const Trial& trial, std::optional<Kind> kind,
             const std::function<bool(const Tally&)>& enough, double patience = 1);

/// Validates and runs a reduction's candidates. The kind of failure is fixed.
class Tester {
 public:
  /// `expired` says when to stop trying; what is under way then counts as passing.
  Tester(std::vector<Runner*> runners, const Capabilities& backend, Kind kind,
         std::function<bool()> expired);

  /// Gives further runners. Its list may grow, but must not otherwise change.
  std::function<std::vector<Runner*>()> borrow;

  const Capabilities& backend() const { return backend_; }
  Kind kind() const { return kind_; }
  size_t runner_count() const { return runners().size(); }
  bool expired() const { return expired_(); }

  /// Validates the case. Nothing if it is invalid, undefined or beyond the backend.
  std::optional<Trial> prepare(Case& candidate) const;

  /// Runs it until its rate is known well enough to reduce by, or `most` times.
  Tally estimate(const Trial& trial, int64_t most = 600) const;

  /// Whether it fails about as often as `rate`, and not less than half as often. At a rate of 1 it
  /// has to fail every time. `seen` gets the runs that this took.
  bool fails_like(const Trial& trial, double rate, size_t runner = 0, Tally* seen = nullptr) const;

  /// Whether it fails at once on a fresh worker, whose slow first steps undo a race won by luck.
  bool fails_when_fresh(const Trial& trial) const;

  /// Whether it fails like `rate` on a worker that has run nothing else. The first run is not
  /// judged.
  bool fails_alone(const Trial& trial, double rate, size_t runner = 0) const;

  /// Makes the next runs start on fresh workers.
  void restart() const;

  /// 20 runs across two fresh workers, with the full deadline; more if none of them fails.
  Tally measure(const Trial& trial) const;

 private:
  double patience() const;
  bool is_costly() const;
  std::vector<Runner*> runners() const;

  std::vector<Runner*> runners_;
  const Capabilities& backend_;
  Kind kind_;
  std::function<bool()> expired_;
};

}  // namespace gpufuzz
