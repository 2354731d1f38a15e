#include "harness/races/check_command.h"

#include <fmt/format.h>

#include "harness/races/confirm.h"
#include "harness/races/race_text.h"
#include "harness/run/interrupt.h"
#include "program/files.h"

namespace gpufuzz::exec {
namespace {

constexpr const char* kSuspectsFile = "across-threads.txt";
/// The others are in the result folder.
constexpr size_t kMostShownInFull = 3;

bool is_new(const RaceFinding& finding) { return !finding.row; }

std::string describe_run(const CheckedRun& checked) {
  const Run& run = checked.run;
  std::string text =
      fmt::format("the command {} after {:.1f} s\n",
                  run.ending ? "ended with " + run.ending->describe() : "was stopped",
                  std::chrono::duration<double>(run.time).count());
  text += describe_coverage(run.counts, preload::unseen_in(run.trace));
  text += run.warning.empty() ? "" : run.warning + "\n";
  text +=
      run.trace.complete ? "" : "the record of the run is incomplete, so races may be missing\n";
  if (!checked.suspects.empty()) {
    text += fmt::format(
        "in {} of accesses, the order depends on one host thread telling another that it has "
        "waited; see "
        "{}\n",
        counted(checked.suspects.size(), "pair"), kSuspectsFile);
  }
  return text;
}

void write_results(const CheckedRun& checked, const Setup& setup, Summary summary,
                   const std::filesystem::path& folder) {
  for (const RaceFinding& finding : checked.findings) {
    const std::string file = fmt::format("race-{}.schedule", summary.findings.size() + 1);
    summary.findings.push_back(write_finding(draft_of(finding, setup, folder, file), folder));
  }
  std::string suspects;
  for (const RaceFinding& suspect : checked.suspects) {
    suspects += suspect.detail() + "\n\n" + suspect.describe(setup) + "\n";
  }
  if (!suspects.empty()) {
    write_file(folder / kSuspectsFile, suspects);
  }
  write_file(folder / "run.txt", describe_run(checked));
  write_file(folder / "command.stdout", checked.run.out);
  write_file(folder / "command.stderr", checked.run.err);
  write_summary(summary, folder);
}

void print_findings(const CheckedRun& checked, const Setup& setup, Console& console) {
  size_t shown = 0;
  for (const RaceFinding& finding : checked.findings) {
    std::string text =
        fmt::format("\n{} {}, seen {}: {}", finding.row ? "known" : "new", finding.id(),
                    counted(finding.traced.occurrences, "time"), finding.detail());
    if (finding.row) {
      text += "\n  as " + finding.row->path.string();
    } else if (++shown <= kMostShownInFull) {
      text += "\n\n" + std::string(trim(finding.describe(setup)));
    } else if (!finding.confirmation.empty()) {
      text += "\n  " + finding.confirmation;
    }
    console.say(text);
  }
}

}  // namespace

int check_and_report(const RaceOptions& options, Console& console) {
  const Setup& setup = options.setup;
  const Clock::time_point start = Clock::now();
  Summary summary{.backend = std::string(kExecBackend), .executions = 1, .started = utc_now()};
  summary.families["races"].cases = 1;
  console.keep_alive("running the command under the race checker");
  CheckedRun checked = run_checked(setup, {}, options.known);
  console.say(std::string(trim(describe_run(checked))));

  const size_t fresh = std::ranges::count_if(checked.findings, is_new);
  const std::filesystem::path folder = create_result_folder(options.out, console);
  const auto save = [&] {
    summary.seconds = seconds_in(Clock::now() - start);
    summary.state = interrupted() ? RunState::Interrupted : RunState::Finished;
    write_results(checked, setup, summary, folder);
  };
  try {
    // A known race may well be why the command fails.
    if (checked.findings.empty()) {
      require_whole_run(setup, checked.run);
    }
  } catch (const InputError& error) {
    summary.error = error.what();
    save();
    throw;
  }
  save();
  if (options.confirm && fresh > 0 && !interrupted()) {
    summary.executions += confirm_races(checked.findings, setup, console);
    save();
  }
  print_findings(checked, setup, console);
  console.say(fmt::format("\n{}; the results are in {}",
                          checked.findings.empty() ? "no race" : counted(fresh, "new race"),
                          folder.string()));
  return fresh > 0 ? kNewFinding : kNothingNew;
}

}  // namespace gpufuzz::exec
