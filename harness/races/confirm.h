#pragma once

#include "harness/races/race_finding.h"
#include "reports/console.h"

namespace gpufuzz::exec {

/// Stalls the first access of each new finding, without the checker, and notes in the finding
/// whether the command then behaves differently. Returns the number of runs that this took.
int confirm_races(std::span<RaceFinding> findings, Setup setup, Console& console);

}  // namespace gpufuzz::exec
