#pragma once

#include <atomic>

#include "harness/triage/known/corpus.h"
#include "harness/triage/spare_runners.h"
#include "harness/triage/stages.h"

namespace gpufuzz {

struct TriageOptions {
  std::filesystem::path folder;
  bool reduce = true;
  Duration reduce_time = kUsualReduceTime;
  size_t max_findings = SIZE_MAX;  ///< New ones.
  Baseline* baseline = nullptr;
};

/// A worker on which its thread offers to do triage.
struct Desk {
  WorkerRunner& runner;
  std::mutex& running;  ///< To be held while it runs anything outside a reduction.
  /// Calls its argument while no other worker exists.
  std::function<void(const std::function<void()>&)> alone;
};

/// Turns a campaign's failures into findings, one for each bug. Failures are matched with the bugs
/// so far side by side, and are reduced one at a time. Any thread may call it.
class Triage {
 public:
  Triage(const Target& target, TriageOptions options, LiveSummary& summary, Console& console);

  /// Runs a case of the corpus. If it still fails, its bug is known and is listed as a finding.
  void check(const KnownCase& known, WorkerRunner& runner);

  std::vector<Bug> bugs() const;

  /// No reduction goes on past this deadline, apart from its overtime.
  void stop_shrinking_at(Deadline deadline) { last_shrinking_ = deadline; }

  /// Queues a failure. Only `index`, `seconds`, `original` and `past` have to be set.
  void add(Suspect suspect);

  /// Keeps a case that has no verdict, through no fault of the runtime that can be shown.
  void lose(uint64_t index, const Case& lost, const Verdict& failure);

  /// Takes the most novel failure as far as it can go now. Returns false if none can.
  bool take_turn(const Desk& desk);

  /// Lends a worker to the reduction that is under way, if there is one, until that ends. It does
  /// not if `most_lent` workers are helping already.
  void assist(WorkerRunner& runner, size_t most_lent = SIZE_MAX);

  bool has_waiting() const { return !queue_.is_empty(); }
  bool has_novel() const { return queue_.has_novel(); }
  bool is_busy() const { return turns_under_way_ > 0; }
  bool has_enough() const { return new_findings_ >= options_.max_findings; }

  /// Sets aside the failures that still wait. Returns how many that never got a verdict resemble
  /// no bug.
  uint64_t close();

 private:
  /// Returns false if the suspect has to wait for its turn to be reduced.
  bool sort(Suspect& suspect, const Desk& desk);
  bool is_matched(Suspect& suspect, const Matcher& matcher, size_t bugs, const Desk& desk);
  void conclude(const Suspect& suspect, Staged& staged);
  void note_resemblance(Suspect& suspect) const;
  /// Returns false if there is no finding with that id.
  bool count_occurrence(const std::string& id);
  void announce(const Draft& draft, const std::string& repro);
  void add_issue(const Suspect& suspect, const Staged& staged, WorkerRunner& runner);

  const Target& target_;
  const TriageOptions options_;
  LiveSummary& summary_;
  Console& console_;
  FailureQueue queue_;
  SpareRunners spares_;
  Deadline last_shrinking_;
  std::atomic<int> turns_under_way_{0};
  std::atomic<size_t> new_findings_{0};
  mutable std::mutex mutex_;  ///< Guards what follows.
  std::vector<Bug> bugs_;
  std::set<std::string> new_ids_;
};

}  // namespace gpufuzz
