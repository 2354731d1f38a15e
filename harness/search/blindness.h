#pragma once

#include "reports/summary.h"

namespace gpufuzz {

/// What a campaign knows about its own sight, besides its summary.
struct Sight {
  StressModes named_modes;      ///< Those that the command line asked for by name.
  StressCounts planned_cases;   ///< The cases that had each mode.
  uint64_t fewest_cases = 0;    ///< For this shard.
  uint64_t novel_unsorted = 0;  ///< Failures that resemble no bug, and never got a verdict.
  double stuck_seconds = 0;     ///< The longest wait for a worker that the end of the run cut off.
};

/// Why the absence of a new finding means nothing, or "" if it does mean something.
std::string blindness_of(const Summary& summary, const Sight& sight);

/// The modes that the program has.
StressModes modes_of(const Program& program);

}  // namespace gpufuzz
