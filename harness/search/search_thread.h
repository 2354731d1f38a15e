#pragma once

#include <deque>
#include <list>

#include "harness/run/runner.h"
#include "harness/search/feed.h"

namespace gpufuzz {

/// A case that a worker has run, with the verdict on it.
struct Judged {
  ReadyCase ready;
  Verdict verdict;
};

/// The case and round of each program that a worker has run.
using History = std::deque<std::pair<uint64_t, uint64_t>>;

/// Keeps one worker busy with fresh cases. While the worker runs a batch, this judges the batch
/// before it and fetches the next.
class SearchThread {
 public:
  SearchThread(WorkerRunner& runner, Rounds rounds, const Capabilities& backend)
      : runner_(runner), rounds_(std::move(rounds)), backend_(backend) {}

  /// Runs one batch, unless `is_over()`, and hands the one before to `report`. Afterwards the
  /// worker is idle. Returns false once there is nothing left to run or to judge.
  bool step(const std::function<bool()>& is_over, const std::function<void(Judged&)>& report);

  /// Up to the case that is being reported, without that one.
  const History& history() const { return history_; }

  /// The case that the worker was running when step() threw Abandoned, and for how long.
  std::optional<std::pair<ReadyCase, Clock::duration>> take_stuck();

 private:
  struct Sent {
    ReadyCase ready;
    uint64_t generation;  ///< Of its worker.
    Execution execution;
  };

  void fetch(const std::function<bool()>& is_over);
  void submit(const std::function<bool()>& is_over);
  void judge_finished(const std::function<void(Judged&)>& report);
  void collect();

  WorkerRunner& runner_;
  Rounds rounds_;
  const Capabilities& backend_;
  std::list<ReadyCase> ready_;
  std::deque<Sent> flying_;
  std::deque<Sent> finished_;
  History history_;
  uint64_t generation_ = 0;  ///< Of the worker that `history_` is of.
  size_t judged_ = 0;
  std::optional<uint64_t> failed_;  ///< The last case that did; its other rounds add nothing.
  Clock::time_point waiting_since_;
};

}  // namespace gpufuzz
