#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "harness/run/runner.h"

namespace gpufuzz {

/// Lets one failure be reduced at a time, on the workers of whoever waits for it as well.
class SpareRunners {
 public:
  /// The right to reduce, for as long as this lives.
  class Turn {
   public:
    /// Waits for the turn, and lends `runner` meanwhile.
    Turn(SpareRunners& spares, Runner& runner);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    SpareRunners& spares_;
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
