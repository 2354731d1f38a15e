#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "harness/runner.h"

namespace gpufuzz {

/// Lets one failure be reduced at a time, on the workers of whoever waits for it as well.
class Workbench {
 public:
  /// Holds the bench while it lives.
  class Turn {
   public:
    /// Waits for the bench, and lends `runner` meanwhile.
    Turn(Workbench& bench, Runner& runner);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Workbench& bench_;
  };

  /// Lends `runner` until the end of the turn that is under way, if that can use another.
  void assist(Runner& runner);

  /// The runners that the holder may use. During a turn, the list only grows.
  std::vector<Runner*> lent() const;

 private:
  void lend(Runner& runner, std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::vector<Runner*> lent_;
  bool taken_ = false;
  uint64_t turns_ = 0;
};

}  // namespace gpufuzz
