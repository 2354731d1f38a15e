#pragma once

#include <atomic>
#include <memory>

#include "harness/run/subject.h"
#include "harness/run/time_sheet.h"

namespace gpufuzz {

/// Runs trials and judges them, one at a time. Tests of the reducer have runners of their own.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual Verdict run(const Trial& trial, const Attempt& attempt) = 0;

  /// Makes the next run start on a fresh worker.
  virtual void restart() = 0;
};

/// Keeps one worker alive: a crash or a hang costs that run and a restart.
class WorkerRunner final : public Runner {
 public:
  /// `started` may be null; it is a worker of `spec` that has run nothing yet.
  WorkerRunner(WorkerSpec spec, Capabilities backend, std::unique_ptr<Worker> started);

  Verdict run(const Trial& trial, const Attempt& attempt) override;
  void restart() override;

  /// The two halves of a campaign's run, between which the caller is free. Its trials differ from
  /// each other, so they ask for no scrubbing. Several can be in flight while there is room; if
  /// one of them ends the worker, those after it have not run.
  bool has_room_for(const Trial& trial) const;
  void submit(const Trial& trial);
  Execution collect();

  /// If the trial ran out of memory under a cap and stalls, runs it once more without the stalls,
  /// and notes the outcome in `execution`. Nothing may be in flight.
  void retry_without_stalls(const Trial& trial, uint64_t run, Execution& execution);

  /// Ends the worker, even a fresh one, so that it holds no memory until the next run.
  void stop();

  /// From then on, any wait for this runner's workers throws Abandoned.
  void give_up_at(Clock::time_point time);

  TimeSheet& time() { return time_; }

  /// Changes whenever the worker is replaced.
  uint64_t generation() const { return generation_; }
  uint64_t executions() const { return executions_; }

 private:
  void warm_up(const Trial& trial, uint64_t run);
  void send(const Job& job);

  WorkerSpec spec_;
  Capabilities backend_;
  std::unique_ptr<Worker> worker_;
  uint64_t last_trial_ = 0;  ///< 0 while the worker is fresh.
  bool warmed_up_ = false;   ///< The worker has run the warm-ups of its last trial.
  uint64_t generation_ = 0;
  std::atomic<uint64_t> executions_{0};
  TimeSheet time_;
};

}  // namespace gpufuzz
