#include "harness/triage/replay_schedule.h"

#include "harness/triage/replayer.h"

namespace gpufuzz::exec {
namespace {

void announce(const Setup& setup, Console& console) {
  const std::string directory = setup.directory;
  console.say("running " + format_command(setup.command) +
              (directory.empty() ? "" : " in " + format_command({directory})));
}

}  // namespace

Outcome replay_schedule(CommandSubject& subject, const Actions& actions,
                        std::optional<int64_t> runs, Console& console) {
  constexpr int64_t kUsualRuns = 10;
  announce(subject.setup(), console);
  Outcome outcome;
  try {
    if (subject.start()) {
      console.say(describe_calm_runs(subject));
      const Tally tally =
          replay(subject.prepare(actions), std::nullopt, {runs.value_or(kUsualRuns), true});
      outcome.stressed_runs = tally.runs;
      if (tally.fails > 0) {
        outcome.finding = {actions, actions, tally.failure, tally};
      }
    } else {
      outcome.finding = calm_out_of_memory(subject);
    }
    add_memory_report(outcome, subject);
  } catch (const Interrupted&) {
    throw EnvironmentError("the replay was interrupted");
  }
  if (!outcome.finding) {
    refuse_blind_pass(outcome, subject, modes_of(actions), modes_of(actions));
  }
  return outcome;
}

std::optional<RaceFinding> replay_race(const Schedule& schedule,
                                       const std::optional<Signature>& wanted,
                                       std::span<const Signature> others, Console& console) {
  announce(schedule.setup, console);
  const CheckedRun checked = run_checked(schedule.setup, schedule.actions);
  const std::vector<RaceFinding>& all = checked.findings;
  auto found = std::ranges::find(all, wanted, &RaceFinding::signature);
  if (found == all.end()) {
    found = std::ranges::find_if(
        all, [&](const RaceFinding& it) { return std::ranges::count(others, it.signature) == 0; });
  }
  if (found != all.end()) {
    console.say(found->id() + ": " + found->detail() + "\n\n" + found->describe(schedule.setup));
    return *found;
  }
  if (interrupted()) {
    throw EnvironmentError("the replay was interrupted");
  }
  if (all.empty()) {
    require_whole_run(schedule.setup, checked.run);
  }
  console.say(all.empty() ? "no race" : "no race but those of other rows");
  return std::nullopt;
}

}  // namespace gpufuzz::exec
