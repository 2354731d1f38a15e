#pragma once

#include "harness/reduce/candidates.h"
#include "harness/run/command_run.h"

namespace gpufuzz::exec {

/// The candidates of a schedule. They drop the actions that the failure does not need, narrow
/// poison to the blocks that matter, and move each stall to the last launch at which it still
/// works, which is the launch that must be late.
class ScheduleCandidates final : public Candidates<Actions> {
 public:
  explicit ScheduleCandidates(std::function<Experiment(const Actions&)> experiment)
      : experiment_(std::move(experiment)) {}

  std::optional<Experiment> prepare(Actions& candidate) const override {
    return experiment_(candidate);
  }
  std::string text_of(const Actions& candidate) const override;
  Passes shrinks(const Actions& best) const override;

 private:
  std::function<Experiment(const Actions&)> experiment_;
  mutable int deletions_ = 0;
};

/// The same actions, with stall rules replaced by the single stalls that they caused in `run`.
Actions pin_stalls(const Actions& actions, const Run& run);

}  // namespace gpufuzz::exec
