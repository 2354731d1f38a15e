#include "harness/triage/replay_schedule.h"

#include "harness/triage/replayer.h"

namespace gpufuzz::exec {

Outcome replay_schedule(CommandSubject& subject, const Actions& actions,
                        std::optional<int64_t> runs, Console& console) {
  constexpr int64_t kUsualRuns = 10;
  const std::string directory = subject.setup().directory;
  console.say("running " + format_command(subject.setup().command) +
              (directory.empty() ? "" : " in " + format_command({directory})));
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

}  // namespace gpufuzz::exec
