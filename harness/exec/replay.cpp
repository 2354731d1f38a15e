#include "harness/exec/replay.h"

#include <iostream>

#include "harness/exec/outcome.h"
#include "harness/interrupt.h"
#include "program/files.h"

namespace gpufuzz {
namespace exec {
namespace {

constexpr int kDefaultReplays = 10;

/// Leaves a finding in `outcome` after each run that fails.
void replay_runs(Subject& subject, const Actions& actions, int runs, Outcome& outcome) {
  for (int fails = 0; outcome.stressed_runs < runs;) {
    Run run = subject.run(actions);
    ++outcome.stressed_runs;
    if (const auto deviation = subject.judge(run, actions)) {
      ++fails;
      outcome.finding = {*deviation, actions, {actions, std::move(run)}};
    }
    if (outcome.finding) {
      outcome.finding->rate = {fails, outcome.stressed_runs};
    }
  }
}

int replay(const Schedule& schedule, int runs) {
  Subject subject(schedule.setup);
  Outcome outcome;
  try {
    if (subject.start()) {
      std::cout << describe_calm_runs(subject) << std::flush;
      replay_runs(subject, schedule.actions, runs, outcome);
    } else {
      outcome.finding = calm_out_of_memory(subject);
    }
    add_memory_report(outcome, subject);
  } catch (const Interrupted&) {
    std::cout << "interrupted\n";
  }
  if (!outcome.finding) {
    StressModes modes;
    for (const Action& action : schedule.actions) {
      modes.insert(mode_of(action));
    }
    refuse_blind_pass(outcome, subject, modes, modes);
  }
  std::cout << "\n" << describe_outcome(outcome, subject);
  return outcome.finding ? kNewFinding : kNothingNew;
}

}  // namespace
}  // namespace exec

bool is_schedule_file(const std::filesystem::path& path) {
  try {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) &&
           exec::is_schedule_text(read_text_file(path));
  } catch (const InputError&) {
    return false;  // Whoever reads it next says why it cannot be read.
  }
}

int replay_schedule(const std::filesystem::path& path, int runs) {
  const exec::Schedule schedule = exec::parse_schedule(read_text_file(path), path);
  const std::string directory = schedule.setup.directory;
  std::cout << "running " << exec::format_command(schedule.setup.command)
            << (directory.empty() ? "" : " in " + exec::format_command({directory})) << "\n"
            << std::flush;
  return exec::replay(schedule, runs > 0 ? runs : exec::kDefaultReplays);
}

}  // namespace gpufuzz
