#pragma once

// `gpufuzz exec`: looks for a schedule under which a command behaves differently.

#include <ostream>

#include "harness/run/schedule.h"

namespace gpufuzz::exec {

struct SearchOptions {
  Setup setup;
  StressModes modes{Stress::Stall, Stress::Poison};
  StressModes named_modes;  ///< Those that must take effect for the search to count.
  std::optional<int> runs;
  std::optional<Duration> time;
  std::filesystem::path out = "gpufuzz-out";
};

/// Searches, shrinks and reports. Returns the exit status.
int search_and_report(const SearchOptions& options, std::ostream& log);

/// Searches only, and writes no files. Returns 0 if the command can be made to fail, as a test for
/// cvise or shrinkray should.
int test_if_interesting(const SearchOptions& options, std::ostream& log);

}  // namespace gpufuzz::exec
