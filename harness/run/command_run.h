#pragma once

// One run of the user's command under the preloaded library.

#include "backends/preload/control.h"
#include "harness/run/schedule.h"

namespace gpufuzz::exec {

struct Run {
  std::optional<Ending> ending;  ///< Nothing if it passed its deadline.
  std::string out;
  std::string err;
  Duration time{};
  preload::RunCounts counts;
  preload::Trace trace;
  std::string warning;  ///< From the preloaded library.

  bool succeeded() const { return ending == Ending{}; }

  /// Requests for device memory that were turned down, by the library or the card.
  uint64_t refusals() const {
    return counts.capped + counts.failed_allocations + counts.driver_refusals;
  }

  /// "exit status 1: " and the last line that it printed, or "still running after 30 s".
  std::string describe_end() const;
};

/// Thrown out of a run after Ctrl-C, once the command's process group has been ended.
struct Interrupted {};

/// Schedules of up to this many actions are run with stacks, which say what the actions hit.
constexpr size_t kMostDescribedActions = 4;

struct RunOptions {
  Duration timeout{};
  bool many_streams = false;
  bool trace_memory = false;
};

/// What the preloaded library is to do, except for shrinking the device heap.
preload::RunPlan plan_for(const Setup& setup, const Actions& actions);

/// Throws EnvironmentError if the command cannot start or the library fails. Under the race
/// checker, Ctrl-C only ends the run early, since what was found by then stands.
Run run_once(const Setup& setup, const Actions& actions, const RunOptions& options);

/// Throws EnvironmentError if the run never used CUDA.
void require_cuda_use(const Setup& setup, const Run& run);

/// How often each mode took effect.
StressCounts stress_in(const Run& run);

}  // namespace gpufuzz::exec
