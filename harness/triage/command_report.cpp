#include "harness/triage/command_report.h"

#include <fmt/format.h>

#include <bit>

#include "harness/search/schedule_strategy.h"
#include "harness/triage/explain_schedule.h"
#include "harness/triage/memory_report.h"
#include "program/files.h"
#include "reports/console.h"
#include "reports/summary.h"

namespace gpufuzz::exec {
namespace {

constexpr const char* kReducedScheduleFile = "reduced.schedule";
constexpr const char* kOriginalScheduleFile = "original.schedule";
constexpr const char* kFailedOutFile = "failed.stdout";
constexpr const char* kFailedErrFile = "failed.stderr";

std::string describe_exec_finding(const ExecFinding& finding, const CommandSubject& subject) {
  std::string text =
      fmt::format("{}: {}\n", name_of(*finding.failure.kind), finding.failure.detail);
  if (finding.reduced.empty()) {
    text += "The command runs out of memory without any stress.\n";
  } else {
    const Tally& calm = subject.calm_rate();
    text += fmt::format(
        "With {} it {}; without stress, {}/{}.\n\n{}", counted(finding.reduced.size(), "action"),
        finding.measured.runs == 0
            ? "failed, and may need fewer: shrinking was cut short"
            : fmt::format("fails {}/{}", finding.measured.fails, finding.measured.runs),
        calm.fails, calm.runs, explain(finding.reduced, *finding.failure.command).text);
  }
  if (subject.calm_run().counts.timings > 0 && finding.failure.kind == Kind::Mismatch &&
      modes_of(finding.reduced).has(Stress::Stall)) {
    text += "\nThis may be no bug: " + std::string(kAutotuningWarning) + ".\n";
  }
  return text + (finding.memory_report.empty() ? "" : "\n" + finding.memory_report);
}

}  // namespace

Signature signature_of(const ExecFinding& finding) {
  Signature signature{{*finding.failure.kind},
                      explain(finding.reduced, *finding.failure.command).hits};
  // A stored signature is read back in the order of its text, and has to equal this one.
  return parse_signature(print_signature(signature));
}

ExecFinding calm_out_of_memory(const CommandSubject& subject) {
  const Run& run = subject.calm_run();
  const Verdict failure{
      .kind = Kind::Oom, .detail = run.describe_end(), .command = std::make_shared<const Run>(run)};
  return {{}, {}, failure, {1, 1, failure}};
}

void add_memory_report(Outcome& outcome, CommandSubject& subject) {
  if (auto& finding = outcome.finding; finding && finding->failure.kind == Kind::Oom) {
    const Run traced = subject.run(finding->reduced, true);
    finding->memory_report = report_memory(traced.trace, subject.setup().memory);
  }
}

void refuse_blind_pass(const Outcome& outcome, const CommandSubject& subject, StressModes modes,
                       StressModes named_modes) {
  const Tally& calm = subject.calm_rate();
  if (calm.runs == 0 || (outcome.stressed_runs == 0 && !modes.empty())) {
    throw EnvironmentError("no stressed run was completed, so nothing was tested");
  }
  if (calm.fails > 0) {
    throw InputError(fmt::format(
        "{} fails in {} of {} unstressed runs, and stress does not make that clearly worse ({})",
        in_quotes(subject.setup().command.front()), calm.fails, calm.runs, subject.calm_failure()));
  }
  StressModes idle;
  for (const Stress mode : modes.values()) {
    if (subject.stress()[mode] == 0) {
      idle.insert(mode);
    }
  }
  if (const StressModes missed = idle == modes ? idle : idle & named_modes; !missed.empty()) {
    throw EnvironmentError(join(missed.names(), " and ") + " never took effect on " +
                           in_quotes(subject.setup().command.front()) + ", so that is untested");
  }
}

std::string describe_calm_runs(const CommandSubject& subject) {
  const Run& run = subject.calm_run();
  std::string text = fmt::format(
      "without stress: {:.1f} s a run, {} launches on {}, at most {} of device memory\n",
      std::chrono::duration<double>(run.time).count(), run.counts.launches,
      counted(std::popcount(run.counts.streams_used), "stream"), rough_size(run.counts.peak_bytes));
  if (!run.warning.empty()) {
    text += "without stress: " + run.warning + "\n";
  }
  if (run.counts.timings > 0) {
    text += "without stress: " + std::string(kAutotuningWarning) + "\n";
  }
  if (const size_t varying = subject.varying_words(); varying > 0) {
    text += fmt::format(
        "without stress: the output varies anyway in {}, where a wrong value can hide\n",
        counted(varying, "place"));
  }
  constexpr size_t kMostShown = 5;
  const std::vector<std::string> ignored = subject.ignored_output();
  for (size_t i = 0; i < std::min(ignored.size(), kMostShown); ++i) {
    text += "without stress: what is in [[ ]] is not compared: " + one_line(ignored[i], 200) + "\n";
  }
  if (ignored.size() > kMostShown) {
    text += "without stress: nor are parts of " +
            counted(ignored.size() - kMostShown, "other line") + "\n";
  }
  if (const Tally& rate = subject.calm_rate(); rate.fails > 0) {
    text += fmt::format("without stress: {} of {} runs fail ({})\n", rate.fails, rate.runs,
                        subject.calm_failure());
  }
  return text;
}

std::string describe_stress(const StressCounts& counts) {
  std::vector<std::string> parts;
  for (const Stress mode : kExecModes.values()) {
    if (counts[mode] > 0) {
      parts.push_back(fmt::format("{} {}", name_of(mode), counts[mode]));
    }
  }
  return parts.empty() ? "no stress took effect" : "took effect: " + join(parts);
}

std::string describe_outcome(const Outcome& outcome, const CommandSubject& subject) {
  std::string text;
  for (const ExecFinding& known : outcome.known) {
    text += fmt::format("known {} as {}: {}; {}\n", schedule_id(signature_of(known)),
                        known.row->path.string(), known.failure.detail,
                        describe_rate(known.measured.fails, known.measured.runs));
  }
  if (outcome.finding) {
    return text + describe_exec_finding(*outcome.finding, subject);
  }
  text += fmt::format("no {}finding in {} ({})\n", outcome.known.empty() ? "" : "new ",
                      counted(outcome.stressed_runs, "stressed run"),
                      describe_stress(subject.stress()));
  if (const uint64_t memory = subject.setup().memory; memory != 0) {
    text += fmt::format("It fits in {}, with a peak of {}, not counting its CUDA context.\n",
                        format_size(memory), rough_size(subject.calm_run().counts.peak_bytes));
  }
  return text;
}

std::string replay_command(const std::filesystem::path& folder) {
  return replay_command_for(folder / kReducedScheduleFile, "");
}

Draft draft_of(const ExecFinding& finding, const Setup& setup, const std::filesystem::path& folder,
               const std::filesystem::path& file) {
  const Signature signature = signature_of(finding);
  return {{.id = schedule_id(signature),
           .reduced = file,
           .statements = finding.reduced.size(),
           .replay = replay_command_for(folder / file, ""),
           .sightings = finding.occurrences,
           .target = "exec",
           .signature = print_signature(signature)},
          finding.failure,
          finding.measured,
          format_schedule({setup, finding.original}),
          format_schedule({setup, finding.reduced}) + "# " + signature_note(signature) + "\n"};
}

void write_outcome(const std::filesystem::path& folder, const Outcome& outcome,
                   const CommandSubject& subject) {
  Summary summary{.backend = "exec",
                  .executions = static_cast<uint64_t>(subject.executions()),
                  .seconds = std::chrono::duration<double>(outcome.time).count(),
                  .stress = subject.stress(),
                  .time_spent = outcome.time_spent};
  summary.families["exec"].cases = outcome.stressed_runs;
  if (const auto& finding = outcome.finding) {
    Draft draft = draft_of(*finding, subject.setup(), folder, kReducedScheduleFile);
    draft.finding.original = kOriginalScheduleFile;
    draft.attachments = {{{"standard output", kFailedOutFile}, finding->failure.command->out},
                         {{"standard error", kFailedErrFile}, finding->failure.command->err}};
    summary.findings.push_back(write_finding(draft, folder));
  } else {
    // A finding can be withdrawn when further calm runs fail or vary in the same way.
    for (const char* name :
         {kOriginalScheduleFile, kReducedScheduleFile, kFailedOutFile, kFailedErrFile}) {
      std::error_code ignored;
      std::filesystem::remove(folder / name, ignored);
    }
  }
  for (const ExecFinding& known : outcome.known) {
    const std::string name =
        "known-" + std::to_string(&known - outcome.known.data() + 1) + ".schedule";
    Draft draft = draft_of(known, subject.setup(), folder, name);
    draft.finding.original = name;
    draft.finding.known = true;
    draft.cite(*known.row);
    summary.findings.push_back(write_finding(draft, folder));
  }
  if (subject.calm_run().succeeded()) {
    write_file(folder / "calm.stdout", subject.calm_run().out);
  }
  write_summary(summary, folder);
  // Indented, Markdown shows the command's words as they are.
  const std::string report = format_command(subject.setup().command) + "\n\n" +
                             describe_calm_runs(subject) + describe_outcome(outcome, subject);
  write_file(folder / "summary.md",
             "# gpufuzz exec\n\n    " + join(split(trim(report), '\n'), "\n    ") + "\n");
}

}  // namespace gpufuzz::exec
