#pragma once

// What `exec` found, as text for the terminal and as a folder of results.

#include "harness/run/command_subject.h"
#include "harness/triage/known/schedules.h"
#include "harness/triage/record.h"

namespace gpufuzz::exec {

struct ExecFinding {
  Actions original;
  Actions reduced;
  Verdict failure;  ///< Of a run under `reduced`.
  Tally measured;   ///< Of the same. It has no runs if shrinking was cut short.
  std::string memory_report;
  std::optional<ManifestRow> row;  ///< By which it is known.
  uint64_t occurrences = 1;
};

Signature signature_of(const ExecFinding& finding);

struct Outcome {
  int64_t stressed_runs = 0;  ///< Those of the search alone.
  Duration time{};
  std::optional<ExecFinding> finding;  ///< A new one.
  std::vector<ExecFinding> known;
  TimeSpent time_spent;
};

/// For a subject that did not get through its start for want of memory.
ExecFinding calm_out_of_memory(const CommandSubject& subject);

/// If the finding is of that kind, runs it once more to trace its memory.
void add_memory_report(Outcome& outcome, CommandSubject& subject);

/// Throws unless the absence of a finding means something: the command passes when calm, one of
/// `modes` took effect, and so did all of `named_modes`.
void refuse_blind_pass(const Outcome& outcome, const CommandSubject& subject, StressModes modes,
                       StressModes named_modes);

/// One line on the calm runs, and one more for each thing that limits what they can show.
std::string describe_calm_runs(const CommandSubject& subject);

/// "took effect: stall 412, poison 57".
std::string describe_stress(const StressCounts& counts);

std::string describe_outcome(const Outcome& outcome, const CommandSubject& subject);

/// The shell command that replays the finding in a folder of results.
std::string replay_command(const std::filesystem::path& folder);

/// The finding, with its reduced schedule under the name `file`.
Draft draft_of(const ExecFinding& finding, const Setup& setup, const std::filesystem::path& folder,
               const std::filesystem::path& file);

/// Can be called again as the outcome improves.
void write_outcome(const std::filesystem::path& folder, const Outcome& outcome,
                   const CommandSubject& subject);

}  // namespace gpufuzz::exec
