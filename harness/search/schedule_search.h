#pragma once

// `gpufuzz exec`: looks for a schedule under which a command behaves differently.

#include "harness/triage/known/schedules.h"
#include "reports/console.h"

namespace gpufuzz::exec {

struct SearchOptions {
  Setup setup;
  StressModes modes{Stress::Stall, Stress::Poison};
  StressModes named_modes;  ///< Those that must take effect for the search to count.
  std::optional<int> runs;
  std::optional<Duration> time;
  std::filesystem::path out = "gpufuzz-out";
  std::vector<KnownSchedule> known;
};

/// Searches, shrinks and reports. Returns the exit status.
int search_and_report(const SearchOptions& options, Console& console);

/// Searches only, and writes no files. Returns 0 if the command can be made to fail, as a test for
/// cvise or shrinkray should.
int test_if_interesting(const SearchOptions& options, Console& console);

}  // namespace gpufuzz::exec
