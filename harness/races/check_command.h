#pragma once

// `gpufuzz races`: runs a command once under the race checker.

#include "harness/triage/known/schedules.h"
#include "reports/console.h"

namespace gpufuzz::exec {

struct RaceOptions {
  Setup setup;
  bool confirm = false;
  std::filesystem::path out;
  std::vector<KnownSchedule> known;
};

/// Returns the exit status.
int check_and_report(const RaceOptions& options, Console& console);

}  // namespace gpufuzz::exec
