#pragma once

// The harness's side of the race checker: how a child gets it, and what it has found.

#include "backends/preload/control.h"
#include "backends/races/report.h"

namespace gpufuzz::preload {

/// What makes the preloaded library load the checker. If `program` is a Python interpreter, its
/// packages are searched for NVIDIA's library too. Throws EnvironmentError, with the remedy.
Environment race_checker_environment(const std::string& program = "");

/// A launch, numbered as in a schedule.
struct LaunchPlace {
  uint64_t process = 0;
  uint64_t stream = 0;
  uint64_t launch = 0;
};

struct TracedRace {
  races::Race race;
  uint64_t occurrences = 1;
  std::vector<LaunchPlace> first_accesses;  ///< Of those occurrences that a stall can be put on.
};

/// Launches whose accesses were missed, by kernel and by cause.
using UnseenWork = std::map<std::pair<std::string, Unseen>, uint64_t>;

std::vector<TracedRace> races_in(const Trace& trace);
UnseenWork unseen_in(const Trace& trace);

}  // namespace gpufuzz::preload
