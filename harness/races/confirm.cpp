#include "harness/races/confirm.h"

#include <fmt/format.h>

#include "harness/run/command_subject.h"

namespace gpufuzz::exec {
namespace {

/// A second run without stress tells a wrong value from one that varies anyway.
constexpr int kBaselineRuns = 2;

void confirm(RaceFinding& finding, CommandSubject& subject) {
  const std::vector<StallRule> stalls = stalls_for(finding);
  for (const StallRule& stall : stalls) {
    Verdict verdict = subject.prepare({stall})({});
    if (verdict.kind) {
      subject.calm_runs_up_to(kBaselineRuns);
      verdict = subject.judge(verdict.command, {stall});
    }
    if (verdict.kind && subject.calm_rate().fails > 0) {
      throw InputError("the command also fails without a stall (" + subject.calm_failure() + ")");
    }
    if (verdict.kind) {
      finding.confirming_stall = stall;
      finding.confirmation = fmt::format("Confirmed after {}, with '{}': {}",
                                         counted(subject.executions(), "further run"),
                                         format_action(stall), verdict.detail);
      if (subject.calm_run().counts.timings > 0) {
        finding.confirmation += "\nBeware that " + std::string(kAutotuningWarning) + ".";
      }
      return;
    }
  }
  finding.confirmation =
      stalls.empty()
          ? "Not confirmed: the first access is not a launch that can be stalled."
          : fmt::format(
                "Not confirmed: the output stayed the same in {} with the first access stalled. "
                "The bytes may be equal or unused, or the driver may happen to wait.",
                counted(stalls.size(), "run"));
}

}  // namespace

int confirm_races(std::span<RaceFinding> findings, Setup setup, Console& console) {
  setup.races.reset();
  CommandSubject subject(std::move(setup));
  try {
    if (!subject.start(true)) {
      throw InputError("the command runs out of memory");
    }
    for (RaceFinding& finding : findings) {
      if (!finding.row) {
        console.progress("confirming " + finding.id());
        confirm(finding, subject);
      }
    }
  } catch (const InputError& error) {
    for (RaceFinding& finding : findings) {
      if (!finding.row && finding.confirmation.empty()) {
        finding.confirmation = std::string("Not confirmed: ") + error.what();
      }
    }
  } catch (const Interrupted&) {
    console.say("interrupted");
  }
  return subject.executions();
}

}  // namespace gpufuzz::exec
