#pragma once

#include <list>

#include "harness/run/target.h"
#include "harness/triage/known/matching.h"
#include "harness/triage/live_summary.h"

namespace gpufuzz {

/// A failure that is waiting or being sorted, in the result folder. Further ones have the names
/// under which they stay if they never get their turn.
constexpr std::string_view kPendingName = "pending.case";

/// A case that has failed in a campaign, on its way to a verdict.
struct Suspect {
  uint64_t index = 0;
  double seconds = 0;  ///< Into the search.
  Failing original;
  std::function<std::vector<Program>()> past;  ///< What its worker ran before it.

  Failing left;           ///< What no known bug has accounted for so far.
  std::string resembles;  ///< The id of a bug that `left` resembles, if there is one.
  /// How many bugs there were when matching last found it to be none of them.
  std::optional<size_t> unlike_the_first;
  std::filesystem::path file;  ///< Where it is kept meanwhile, in the result folder.
};

/// The failures that wait for their turn. Each is on disk until it has a verdict, whatever happens
/// to this process. Any thread may call it.
class FailureQueue {
 public:
  FailureQueue(const Target& target, std::filesystem::path folder, LiveSummary& summary)
      : target_(target), folder_(std::move(folder)), summary_(summary) {}

  /// If the queue is full, its least novel failure is only counted.
  void add(Suspect suspect);

  /// The most novel one: first those that resemble no bug, and then those that resemble the bug
  /// that has had the fewest turns. Unless `may_reduce`, one that is still to be matched.
  std::optional<Suspect> take(bool may_reduce, size_t bugs);
  void put_back(Suspect suspect);

  /// Says of each failure that resembles no bug whether it resembles this new one.
  void reconsider(const Bug& bug);

  /// The suspect has a verdict.
  void settle(const Suspect& suspect);
  /// It gets none, and stays on disk as unsorted.
  void set_aside(const Suspect& suspect);
  /// Sets aside all that wait.
  void close();

  bool is_empty() const;
  bool has_novel() const;
  /// How many of those that were set aside resemble no bug.
  uint64_t novel_set_aside() const { return novel_set_aside_; }

 private:
  uint64_t familiarity(const Suspect& suspect) const;

  const Target& target_;
  const std::filesystem::path folder_;
  LiveSummary& summary_;
  std::atomic<uint64_t> novel_set_aside_{0};
  mutable std::mutex mutex_;  ///< Guards what follows.
  std::list<Suspect> waiting_;
  std::map<std::string, uint64_t> turns_;  ///< By the bug that their failures resembled.
  bool pending_is_taken_ = false;
};

}  // namespace gpufuzz
