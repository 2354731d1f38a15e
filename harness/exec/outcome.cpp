#include "harness/exec/outcome.h"

#include <fmt/format.h>

#include <bit>
#include <cerrno>

#include "harness/exec/memory_report.h"
#include "harness/exec/strategy.h"
#include "program/files.h"
#include "program/random.h"
#include "reports/console.h"
#include "reports/summary.h"

namespace gpufuzz::exec {
namespace {

constexpr const char* kReducedScheduleFile = "reduced.schedule";
constexpr const char* kOriginalScheduleFile = "original.schedule";
constexpr const char* kFailedOutFile = "failed.stdout";
constexpr const char* kFailedErrFile = "failed.stderr";

std::string id_of(const ExecFinding& finding) {
  uint64_t hash = 0;
  for (const char letter : explain(finding.reduced).signature) {
    hash = mix_seeds(hash, static_cast<unsigned char>(letter));
  }
  return fmt::format("exec-{}-{:08x}", name_of(finding.deviation.kind), hash >> 32);
}

std::string describe_exec_finding(const ExecFinding& finding, const Subject& subject) {
  std::string text =
      fmt::format("{}: {}\n", name_of(finding.deviation.kind), finding.deviation.description);
  if (finding.reduced.actions.empty()) {
    text += "The command runs out of memory without any stress.\n";
  } else {
    const Rate calm = subject.calm_rate();
    text += fmt::format(
        "With {} it {}; when calm, {}/{}.\n\n{}", counted(finding.reduced.actions.size(), "action"),
        finding.rate.runs == 0 ? "failed, and may need fewer: shrinking was cut short"
                               : fmt::format("fails {}/{}", finding.rate.fails, finding.rate.runs),
        calm.fails, calm.runs, explain(finding.reduced).text);
  }
  return text + (finding.memory_report.empty() ? "" : "\n" + finding.memory_report);
}

Summary summary_of(const std::filesystem::path& folder, const Outcome& outcome,
                   const Subject& subject) {
  Summary summary{.backend = "exec",
                  .executions = static_cast<uint64_t>(subject.executions()),
                  .seconds = std::chrono::duration<double>(outcome.time).count(),
                  .stress = subject.stress()};
  summary.families["exec"].cases = outcome.stressed_runs;
  if (const auto& finding = outcome.finding) {
    summary.findings.push_back({.id = id_of(*finding),
                                .kind = finding->deviation.kind,
                                .original = kOriginalScheduleFile,
                                .reduced = kReducedScheduleFile,
                                .statements = finding->reduced.actions.size(),
                                .fails = finding->rate.fails,
                                .runs = finding->rate.runs,
                                .detail = finding->deviation.description,
                                .replay = replay_command(folder)});
  }
  return summary;
}

}  // namespace

ExecFinding calm_out_of_memory(const Subject& subject) {
  const Run& run = subject.calm_run();
  return {{Kind::Oom, run.describe_end()}, {}, {{}, run}, {1, 1}};
}

void add_memory_report(Outcome& outcome, Subject& subject) {
  if (auto& finding = outcome.finding; finding && finding->deviation.kind == Kind::Oom) {
    const Run traced = subject.run(finding->reduced.actions, true);
    finding->memory_report = report_memory(traced.trace, subject.setup().memory);
  }
}

void refuse_blind_pass(const Outcome& outcome, const Subject& subject, StressModes modes,
                       StressModes named_modes) {
  const Rate calm = subject.calm_rate();
  if (calm.runs == 0 || (outcome.stressed_runs == 0 && !modes.empty())) {
    throw EnvironmentError("no stressed run was completed, so nothing was tested");
  }
  if (calm.fails > 0) {
    throw InputError(fmt::format(
        "{} fails in {} of {} calm runs, and stress does not make that clearly worse ({})",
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

std::string describe_calm_runs(const Subject& subject) {
  const Run& run = subject.calm_run();
  std::string text = fmt::format(
      "calm: {:.1f} s a run, {} launches on {}, at most {} of device memory\n",
      std::chrono::duration<double>(run.time).count(), run.counts.launches,
      counted(std::popcount(run.counts.streams_used), "stream"), rough_size(run.counts.peak_bytes));
  if (const size_t varying = subject.varying_words(); varying > 0) {
    text += fmt::format("calm: the output varies anyway in {}, where a wrong value can hide\n",
                        counted(varying, "place"));
  }
  if (const Rate rate = subject.calm_rate(); rate.fails > 0) {
    text += fmt::format("calm: {} of {} runs fail without any stress ({})\n", rate.fails, rate.runs,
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

std::string describe_outcome(const Outcome& outcome, const Subject& subject) {
  if (outcome.finding) {
    return describe_exec_finding(*outcome.finding, subject);
  }
  std::string text =
      fmt::format("no finding in {} ({})\n", counted(outcome.stressed_runs, "stressed run"),
                  describe_stress(subject.stress()));
  if (const uint64_t memory = subject.setup().memory; memory != 0) {
    text += fmt::format("It fits in {}, with a peak of {}, not counting its CUDA context.\n",
                        format_size(memory), rough_size(subject.calm_run().counts.peak_bytes));
  }
  return text;
}

std::string replay_command(const std::filesystem::path& folder) {
  return shell_quote(program_invocation_name) + " replay " +
         shell_quote((folder / kReducedScheduleFile).string());
}

void write_outcome(const std::filesystem::path& folder, const Outcome& outcome,
                   const Subject& subject) {
  if (const auto& finding = outcome.finding) {
    write_file(folder / kOriginalScheduleFile,
               format_schedule({subject.setup(), finding->original}));
    write_file(folder / kReducedScheduleFile,
               format_schedule({subject.setup(), finding->reduced.actions}));
    write_file(folder / kFailedOutFile, finding->reduced.run.out);
    write_file(folder / kFailedErrFile, finding->reduced.run.err);
  } else {
    // A finding can be withdrawn when further calm runs fail or vary in the same way.
    for (const char* name :
         {kOriginalScheduleFile, kReducedScheduleFile, kFailedOutFile, kFailedErrFile}) {
      std::error_code ignored;
      std::filesystem::remove(folder / name, ignored);
    }
  }
  if (subject.calm_run().succeeded()) {
    write_file(folder / "calm.stdout", subject.calm_run().out);
  }
  write_summary(summary_of(folder, outcome, subject), folder);
  // Indented, Markdown shows the command's words as they are.
  const std::string report = format_command(subject.setup().command) + "\n\n" +
                             describe_calm_runs(subject) + describe_outcome(outcome, subject);
  write_file(folder / "summary.md",
             "# gpufuzz exec\n\n    " + join(split(trim(report), '\n'), "\n    ") + "\n");
}

}  // namespace gpufuzz::exec
