#pragma once

#include "harness/races/race_finding.h"
#include "harness/triage/command_report.h"
#include "reports/console.h"

namespace gpufuzz::exec {

/// Prints the subject's command, learns what it does without stress, and runs it under `actions`.
/// Throws InputError and EnvironmentError, the latter also if the actions never took effect.
Outcome replay_schedule(CommandSubject& subject, const Actions& actions,
                        std::optional<int64_t> runs, Console& console);

/// Runs the command once under the race checker. Returns the race with the `wanted` signature, or
/// else the first that is not among `others`.
std::optional<RaceFinding> replay_race(const Schedule& schedule,
                                       const std::optional<Signature>& wanted,
                                       std::span<const Signature> others, Console& console);

}  // namespace gpufuzz::exec
