#pragma once

#include <filesystem>
#include <optional>

#include "generators/choice.h"
#include "harness/reduce/reduction.h"
#include "harness/run/target.h"

namespace gpufuzz {

struct CampaignOptions {
  GenerationChoice generation;
  uint64_t seed = 0;
  std::optional<Duration> time;
  std::optional<uint64_t> cases;  ///< Across all shards.
  uint64_t shard = 0;
  uint64_t shards = 1;
  std::optional<size_t> jobs;
  std::filesystem::path out = "gpufuzz-out";
  std::filesystem::path corpus;  ///< Of known findings; may be empty.
  size_t max_findings = 20;
  bool reduce = true;
  Duration reduce_time = kUsualReduceTime;
  Environment baseline;    ///< Selects an earlier build of the runtime; may be empty.
  uint64_t min_cases = 0;  ///< Across all shards. With fewer, the run is blind.
  bool canary = false;     ///< To find nothing is an error.
  bool out_named = false;  ///< Someone will look there, even if the backend never starts.
};

struct CampaignResult {
  Summary summary;
  std::filesystem::path folder;
};

/// Searches, reduces what it finds, and writes the result folder. If the environment fails on the
/// way, or the run was blind, the summary's error says so. Throws if the search cannot begin, and
/// WriteError if the results cannot be written.
CampaignResult run_campaign(const TargetChoice& choice, const CampaignOptions& options,
                            Console& console);

/// Writes a result folder that holds only the error, if the user named one.
void report_failed_start(const TargetChoice& choice, const CampaignOptions& options,
                         const EnvironmentError& error);

/// The exit status for a summary. Throws its error, unless there is a new finding to report.
int exit_status_of(const Summary& summary);

}  // namespace gpufuzz
