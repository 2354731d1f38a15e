#pragma once

// The thread that reads what the device has recorded, checks it, and reports to the harness. The
// program's own threads never wait for it.

#include "backends/preload/races/recorder.h"
#include "backends/preload/races/reporter.h"
#include "backends/races/checker.h"

namespace gpufuzz::races {

class Judge {
 public:
  /// Starts the thread, so it must live until the process ends.
  explicit Judge(const preload::Services& services);

  /// The checker, for one thread at a time.
  class Access {
   public:
    explicit Access(Judge& judge) : judge_(judge), lock_(judge.mutex_) {}
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

    Checker* operator->() const { return &judge_.checker_; }
    Checker& operator*() const { return judge_.checker_; }

   private:
    Judge& judge_;
    std::lock_guard<std::mutex> lock_;
  };
  Access checker() { return Access(*this); }

  /// Made on first use. Null if that failed.
  std::shared_ptr<Recorder> recorder_of(preload::Context context);
  void forget(preload::Context context);

  Reporter& reporter() { return reporter_; }

  /// Slows the caller down while the thread is far behind, which keeps memory flat.
  void keep_pace() const;

  /// Waits until everything is judged. It gives up on work that shows no progress.
  void finish();

 private:
  void run();
  /// Returns whether there was anything to do.
  bool judge_what_is_ready();
  std::vector<Recording> collect();
  void count_unseen(const Recording& recording);
  bool wait_until_idle(uint64_t patience_microseconds) const;

  const preload::Services& services_;
  Reporter reporter_;

  std::mutex mutex_;
  Checker checker_;
  std::map<preload::Context, std::shared_ptr<Recorder>> recorders_;
  std::vector<std::shared_ptr<Recorder>> orphans_;  ///< Their contexts have ended.

  std::mutex equipping_;
  std::atomic<uint64_t> admitted_{0};
  std::atomic<uint64_t> judged_{0};
  std::atomic<uint64_t> backlog_{0};  ///< Tasks that wait for nothing but the thread.
  std::atomic<bool> giving_up_{false};
  Shadow shadow_;
};

}  // namespace gpufuzz::races
