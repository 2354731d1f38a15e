#pragma once

#include "harness/triage/command_report.h"
#include "reports/console.h"

namespace gpufuzz::exec {

/// Prints the subject's command, learns what it does without stress, and runs it under `actions`.
/// Throws InputError and EnvironmentError, the latter also if the actions never took effect.
Outcome replay_schedule(CommandSubject& subject, const Actions& actions,
                        std::optional<int64_t> runs, Console& console);

}  // namespace gpufuzz::exec
