#pragma once

// One pair of places in a command is one finding, however often and with whichever kernels it
// races.

#include "backends/preload/race_checker.h"
#include "harness/triage/known/schedules.h"
#include "harness/triage/record.h"

namespace gpufuzz::exec {

struct RaceFinding {
  preload::TracedRace traced;  ///< The first race, with the occurrences of all.
  Signature signature;
  std::string places;              ///< "train.py:12 and loader.py:148".
  std::optional<ManifestRow> row;  ///< By which it is known.

  /// What --confirm saw, and the stall that showed it, if one did.
  std::string confirmation;
  std::optional<StallRule> confirming_stall;

  std::string id() const { return schedule_id(signature); }
  std::string detail() const;
  std::string describe(const Setup& setup) const;
};

struct CheckedRun {
  Run run;
  std::vector<RaceFinding> findings;
  /// Races only if the program's threads do not tell each other. See races::Race.
  std::vector<RaceFinding> suspects;
};

/// Runs the command once under the checker. Throws EnvironmentError if that saw nothing.
CheckedRun run_checked(const Setup& setup, const Actions& actions,
                       std::span<const KnownSchedule> known = {});

/// Makes one finding of each pair of places in a run's trace.
CheckedRun sort_races(Run run, const Setup& setup, std::span<const KnownSchedule> known);

bool patched_no_kernel(const preload::RunCounts& counts, const preload::UnseenWork& unseen);
constexpr const char* kPatchedNoKernel =
    "NVIDIA's Sanitizer library could patch none of its kernels; use a version of it that knows "
    "this GPU and this driver";

/// Throws InputError if the command failed, since the absence of races then means little.
void require_whole_run(const Setup& setup, const Run& run);

/// Stalls of the race's first access, the most promising first.
std::vector<StallRule> stalls_for(const RaceFinding& finding);

/// `file` names its schedule in `folder`.
Draft draft_of(const RaceFinding& finding, const Setup& setup, const std::filesystem::path& folder,
               const std::filesystem::path& file);

}  // namespace gpufuzz::exec
