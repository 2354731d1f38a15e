#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>

#include "harness/reduce/reduction.h"
#include "harness/triage/manifest.h"
#include "harness/triage/record.h"
#include "harness/triage/spare_runners.h"
#include "harness/triage/trigger.h"

namespace gpufuzz {

/// The failure that is being sorted, in the result folder.
constexpr std::string_view kPendingName = "pending.case";

struct TriageOptions {
  std::filesystem::path folder;
  bool reduce = true;
  Duration reduce_time = kUsualReduceTime;
  size_t max_findings = SIZE_MAX;  ///< New ones. Failures after that are dropped.
  /// Puts the findings on disk. A new one is announced only after this has returned.
  std::function<void(const std::vector<Finding>&)> save;
};

/// A case that has just failed in a campaign.
struct Failure {
  uint64_t index = 0;
  double seconds = 0;  ///< Into the search.
  Case failing;
  Verdict verdict;
  WorkerRunner& runner;  ///< The one that saw it.
  std::mutex& running;   ///< To be held while that runs anything outside a reduction.
  std::function<std::vector<Program>()> past;  ///< What its worker ran before it.
  /// Calls its argument while no other worker exists.
  std::function<void(const std::function<void()>&)> alone;
};

/// Turns failures into findings, one for each bug. Failures are matched with the known bugs
/// side by side, each on its own worker, and reduced one at a time.
class Triage {
 public:
  Triage(const Target& target, TriageOptions options, Console& console);

  /// Makes a corpus case that is expected to fail a known finding, if it is for this target.
  void add_known(const ManifestRow& row, const Case& known);

  enum class Result : uint8_t {
    Blamed,
    Lost,      ///< It is not the runtime's doing, as when its worker was killed.
    Unsorted,  ///< An interrupt came before that was clear.
  };
  Result consider(const Failure& failure);

  /// Keeps a failure that cannot be sorted any more, and returns its file's name.
  std::filesystem::path set_aside(const Failure& failure);

  /// Lends a worker to the reduction that is under way, if there is one, until that ends.
  void assist(Runner& runner) { spares_.assist(runner); }

  bool is_busy() const { return considering_ > 0; }
  bool has_enough() const;

 private:
  /// A reduced case, and the provisional groups whose failures reduce to it.
  struct Bug {
    std::string id;
    Kind kind;
    Trigger trigger;
    std::vector<Features> groups;
    std::optional<Case> known;  ///< From the corpus.
    ManifestRow row;            ///< The same.
    std::string message;        ///< Of an error, without its numbers.
  };

  /// A failure on its way to a verdict.
  struct Suspect {
    Case failing;
    Tally tally;
    Case narrowed;  ///< With only the kinds of stress that it needs, which are its group.
    Features group;
    double narrowed_rate = 0;
    std::set<std::string> ruled_out;
  };

  static std::string message_of(const Case& reduced);
  std::filesystem::path pending_file(const Failure& failure) const;
  void keep_pending(const Failure& failure);
  void forget_pending(const Failure& failure);
  Result sort_out(const Failure& failure, std::optional<Case>& to_report);
  /// For one step of sorting. Each has a time of its own, so a slow one does not starve the next.
  Tester sorter(CaseSubject& subject, const Failure& failure) const;
  static void narrow(Suspect& suspect, const CaseSubject& subject, const Tester& tester);
  /// One that is not ruled out, and that the suspect looks like.
  std::optional<Bug> next_likely(const Suspect& suspect) const;
  /// The bug that accounts for the suspect. Without one, it becomes what is left to reduce.
  std::optional<Bug> match(Suspect& suspect, CaseSubject& subject, const Failure& failure) const;
  bool add_sighting(const std::string& id);
  void add_issue(const Failure& failure, const Case& reduced);
  bool report_unrepeatable(const Failure& failure, const CaseReduction& reduction);
  /// Returns the reduced case, if it shows a new bug.
  std::optional<Case> reduce_and_report(const Failure& failure, const CaseReduction& reduction,
                                        const Repro& confirmed, Features group);
  Draft draft_of(const Failure& failure) const;
  void count_sighting(const Failure& failure, const CaseReduction& reduction, const Bug& bug);
  void announce(Draft draft, const Repro& repro);

  const Target& target_;
  TriageOptions options_;
  Console& console_;
  SpareRunners spares_;
  std::atomic<int> considering_{0};
  mutable std::mutex mutex_;         ///< Guards what follows.
  std::optional<uint64_t> pending_;  ///< The case that kPendingName holds.
  std::vector<Bug> bugs_;
  std::vector<Finding> findings_;
};

}  // namespace gpufuzz
