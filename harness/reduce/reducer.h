#pragma once

#include <functional>
#include <unordered_set>

#include "harness/reduce/passes.h"
#include "harness/reduce/tester.h"
#include "harness/reduce/trigger.h"

namespace gpufuzz {

/// Holds the smallest case known to fail, and the rate that every smaller one has to live up to.
class Reducer {
 public:
  /// `failing` is validated, and `tally` says how often it failed, which is at least once.
  Reducer(Case failing, const Tally& tally, const Tester& tester);

  const Case& best() const { return best_; }
  double rate() const { return rate_; }

  /// Called with each better case, and the name of the pass that found it.
  std::function<void(const Case&, std::string_view)> on_progress;

  /// Where independent programs were packed together, tries the one that failed by itself, and
  /// then without stress.
  void isolate();

  /// Adds stress until the case always fails, or nothing helps.
  void raise_rate();

  /// Removes each kind of stress that the failure does without, and returns those that remain.
  Features keep_needed_features();

  /// Runs the passes until none of them succeeds, or time is up.
  void shrink();

  /// Undoes the steps of shrink() since the last case that fails on a worker with no past, and
  /// holds all further ones to that. Returns false if there was nothing to undo.
  bool back_out();

 private:
  bool keeps_rate(const Trial& trial, size_t runner = 0, Tally* seen = nullptr) const;
  bool try_program(Program program);
  bool leaves_race_to_luck(const Program& program) const;
  bool try_to_raise(Program program);
  bool run_pass(const Pass& pass, size_t part);
  bool drop_warmups();
  bool trade_for_plainer_stress();
  std::optional<Case> propose(const Pass& pass, size_t part, size_t first, size_t last) const;
  bool still_fails(Case& candidate, size_t runner) const;
  void accept(Case better, std::string_view how);

  const Tester& tester_;
  Case best_;
  double rate_;
  Name wrong_;                          ///< The output that was wrong at first.
  std::unordered_set<size_t> visited_;  ///< Hashes of candidates that need no second try.
  std::vector<Case> earlier_;           ///< What `best_` was at first, and at some later steps.
  bool wary_ = false;                   ///< Each step is confirmed, at the cost of a new worker.
};

}  // namespace gpufuzz
