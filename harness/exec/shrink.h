#pragma once

// Shrinks a failing schedule to the fewest and most exact actions.

#include <functional>

#include "harness/exec/run.h"

namespace gpufuzz::exec {

/// Actions, and a run in which they made the command fail.
struct Failure {
  Actions actions;
  Run run;
};

/// Makes one run, and returns it if it failed in the way that is being shrunk.
using Trial = std::function<std::optional<Run>(const Actions&)>;

/// A candidate is accepted if it fails this often before it has passed that often.
struct Standard {
  int failures = 1;
  int passes = 1;
};

/// The same actions, with stall rules replaced by the single holds that they caused.
Actions pin_holds(const Failure& failure);

/// Drops every action that the failure does not need, narrows poison to the blocks that matter, and
/// moves each hold to the last launch at which it still works: the one that must be late.
/// `failure` always holds the best result so far, also if `trial` throws.
void shrink(Failure& failure, const Trial& trial, Standard standard);

}  // namespace gpufuzz::exec
