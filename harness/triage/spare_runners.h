#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "harness/run/runner.h"

namespace gpufuzz {

/// Lets one failure be reduced at a time, and lets other threads lend their workers to that.
class SpareRunners {
 public:
  /// The right to reduce, for as long as this lives. It is false if another turn is under way.
  class Turn {
   public:
    explicit Turn(SpareRunners& spares);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    explicit operator bool() const { return granted_; }

   private:
    SpareRunners& spares_;
    bool granted_;
  };

  bool is_taken() const;

  /// Lends `runner` until the end of the turn that is under way, if that can use another and has
  /// fewer than `most_lent`.
  void assist(Runner& runner, size_t most_lent = SIZE_MAX);

  /// The runners that the holder may use. During a turn, the list only grows.
  std::vector<Runner*> lent() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::vector<Runner*> lent_;
  bool taken_ = false;
  uint64_t turns_ = 0;
};

}  // namespace gpufuzz
