#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/kinds.h"
#include "reports/coverage.h"
#include "reports/evidence.h"

namespace gpufuzz {

/// Fields may be added within a format, so a reader gives each a default.
constexpr int kSummaryFormat = 1;
constexpr std::string_view kSummaryName = "summary.json";

/// A further file of a finding. The reports link to it, and `merge` keeps it.
struct Attachment {
  std::string label;
  std::filesystem::path path;  ///< Relative to the result folder.
};

/// The label of the worker's output, whose end the reports also show.
constexpr std::string_view kLogLabel = "worker's log";

/// The label of the account of a race, which the reports show in full.
constexpr std::string_view kRaceLabel = "both accesses";

/// The label of the exported script, which report.html shows too.
constexpr std::string_view kScriptLabel = "standalone script";

/// The label of the file that holds the earlier cases which a failure needs, if they are many.
constexpr std::string_view kHistoryLabel = "history";

/// How often a reduced case fails on the baseline. It has no runs if it cannot run there.
struct BaselineRate {
  int64_t fails = 0;
  int64_t runs = 0;
};

/// One bug, however many cases showed it.
struct Finding {
  std::string id;
  Kind kind = Kind::Mismatch;
  bool known = false;
  std::filesystem::path original;  ///< Relative to the result folder, as is `reduced`.
  std::filesystem::path reduced;
  size_t statements = 0;
  int64_t fails = 0;  ///< Of `runs` of the reduced file.
  int64_t runs = 0;
  int64_t export_fails = 0;  ///< Of `export_runs` of its exported script; none if that was not run.
  int64_t export_runs = 0;
  std::string detail;  ///< What went wrong, in one line.
  std::string replay;  ///< A shell command.
  uint64_t index = 0;  ///< Of the first case that showed it.
  double found_after = 0;
  double reduce_seconds = 0;
  uint64_t sightings = 1;
  std::string target;  ///< See label_of(). If it is empty, it is the summary's.
  std::string source;  ///< The stored case that it was replayed from, or is known by.
  std::string note;    ///< From the manifest, as is `link`.
  std::string link;
  std::vector<Attachment> files;
  std::optional<WrongValues> values;
  MemoryUse memory;
  bool lazy = false;  ///< Its backend is, so the case does not tell in what order work ran.
  std::string signature;
  uint64_t avoided = 0;  ///< The cases that were steered around it.
  std::optional<BaselineRate> baseline;

  /// Calls `visit` with each path that is relative to the result folder.
  template <class Visit>
  void for_each_path(Visit visit) {
    visit(original);
    visit(reduced);
    for (Attachment& file : files) {
      visit(file.path);
    }
  }
};

/// What came of replaying one stored case.
struct Replayed {
  enum class Outcome : uint8_t { Passed, AsExpected, Failed, UnexpectedPass, Skipped };

  std::string source;
  std::string target;
  Outcome outcome = Outcome::Passed;
  std::string detail;
  std::string note;
  std::string finding;  ///< Its id, if there is one. A schedule that fails has none.
};
template <>
struct Spelling<Replayed::Outcome> {
  static constexpr std::string_view kWhat = "outcome";
  static constexpr auto kNames =
      spelled("passed", "expected", "failed", "unexpected-pass", "skipped");
};

/// What a result folder is of. A canary is a search whose finding is wanted.
enum class Role : uint8_t { Search, Replay, Canary, Merge };
template <>
struct Spelling<Role> {
  static constexpr std::string_view kWhat = "role";
  static constexpr auto kNames = spelled("search", "replay", "canary", "merge");
};

/// A run that was killed stays `Running` for good.
enum class RunState : uint8_t { Finished, Interrupted, Running };
template <>
struct Spelling<RunState> {
  static constexpr std::string_view kWhat = "state";
  static constexpr auto kNames = spelled("finished", "interrupted", "running");
};

/// Which cases a campaign was to run, besides its backend and its seed.
struct SearchPlan {
  uint64_t shard = 0;
  uint64_t shards = 1;
  std::string flags;  ///< Those that choose the cases.
};

struct FamilyTotals {
  uint64_t cases = 0;
  double undetermined = 0;  ///< The sum of the cases' shares.

  double undetermined_share() const {
    return cases == 0 ? 0 : undetermined / static_cast<double>(cases);
  }
};

/// A case that has no verdict, through no fault of the runtime that could be shown.
struct LostCase {
  std::filesystem::path path;  ///< Relative to the result folder.
  std::string detail;
};

/// What a worker's time goes on. Compiling counts for fresh cases only.
enum class Activity : uint8_t { Start, Compile, Search, Match, Reduce, Idle };
template <>
struct Spelling<Activity> {
  static constexpr std::string_view kWhat = "activity";
  static constexpr auto kNames = spelled("start", "compile", "search", "match", "reduce", "idle");
};

/// In seconds, summed over the workers.
class TimeSpent {
 public:
  double& operator[](Activity activity) { return seconds_[static_cast<size_t>(activity)]; }
  double operator[](Activity activity) const { return seconds_[static_cast<size_t>(activity)]; }
  double total() const;
  void add(const TimeSpent& more);

 private:
  std::array<double, Spelling<Activity>::kNames.size()> seconds_{};
};

/// How the findings differ from those of an earlier result folder.
struct Changes {
  struct Entry {
    std::string id;
    std::string target;
    std::string detail;
  };
  std::vector<Entry> fresh;
  std::vector<Entry> still_there;
  std::vector<Entry> gone;  ///< Not seen this time, which does not show that they are fixed.
};

struct Summary {
  std::string backend;
  std::map<std::string, std::string> versions;
  std::vector<std::string> faults;
  bool careless = false;
  uint64_t seed = 0;
  size_t jobs = 1;
  uint64_t executions = 0;  ///< Those that confirm and reduce included.
  double seconds = 0;
  uint64_t lost_cases = 0;     ///< Their worker was killed, or failed in a way that never recurred.
  uint64_t out_of_memory = 0;  ///< Cases that ended in an error which the contract allows.
  uint64_t skipped = 0;        ///< Rows of a manifest whose backend is missing.
  std::map<std::string, FamilyTotals> families;
  StressModes modes;            ///< Those that were allowed.
  StressCounts stress;          ///< The times that each took effect.
  StressCounts stressed_cases;  ///< The cases in which each took effect.
  std::vector<Finding> findings;
  std::string error;  ///< Why the environment failed, if it did.
  Role role = Role::Search;
  RunState state = RunState::Finished;
  std::string started;  ///< As utc_now() gives it.
  std::optional<SearchPlan> plan;
  std::vector<std::string> gpus;  ///< Those that the workers were spread over, if several.
  Coverage coverage;
  std::vector<Replayed> replayed;
  /// Cases that failed, and were neither confirmed nor matched with a finding: those that are kept,
  /// and how many there were.
  std::vector<std::filesystem::path> unsorted;
  uint64_t unsorted_cases = 0;
  std::vector<LostCase> lost;  ///< Those of the lost cases that are kept.
  /// Cases that gave no values: they were rejected, ended their worker or wrongly ran out of
  /// memory.
  uint64_t unanswered = 0;
  uint64_t avoided_cases = 0;  ///< Those that were steered around a known bug.
  TimeSpent time_spent;
  std::vector<std::string> baseline;  ///< As VAR=VALUE.
  std::optional<Changes> changes;     ///< Of a merge with --previous.

  std::vector<Summary> parts;         ///< Of a merge: its runs, with their totals and no findings.
  std::vector<std::string> problems;  ///< Of a merge: what is missing, unfinished or broken.
  std::filesystem::path folder;       ///< Of a part: where its files are, in the merged folder.
  std::string outcome;                ///< Of a part: what it found, in words.

  FamilyTotals totals() const;
  size_t new_findings() const;
  /// New findings, and schedules that failed on replay.
  size_t failures() const;
  /// The backend, with its faults.
  std::string label() const;
};

/// "builtin:sim", "builtin:sim with the fault crash" or "torch:cuda, careless".
std::string label_of(const std::string& backend, const std::vector<std::string>& faults,
                     bool careless);

/// "2026-01-31T02:00:00Z".
std::string utc_now();

/// Writes summary.json into `folder`, and then the reports that are made from it and from its
/// findings' files: report.html, summary.md, junit.xml and findings.csv. Throws WriteError.
void write_summary(const Summary& summary, const std::filesystem::path& folder);

/// Writes summary.json alone.
void write_progress(const Summary& summary, const std::filesystem::path& folder);

/// Reads the summary.json of this or of any earlier release. Throws InputError.
Summary load_summary(const std::filesystem::path& folder);

}  // namespace gpufuzz
