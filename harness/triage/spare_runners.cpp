#include "harness/triage/spare_runners.h"

namespace gpufuzz {
namespace {

/// Candidates run on the guess that those before them fail, so further ones are mostly wasted.
constexpr size_t kMostLent = 7;

}  // namespace

SpareRunners::Turn::Turn(SpareRunners& spares, Runner& runner) : spares_(spares) {
  std::unique_lock lock(spares.mutex_);
  while (spares.taken_) {
    spares.lend(runner, lock);
  }
  spares.taken_ = true;
}

SpareRunners::Turn::~Turn() {
  const std::lock_guard lock(spares_.mutex_);
  spares_.taken_ = false;
  spares_.lent_.clear();
  ++spares_.turns_;
  spares_.released_.notify_all();
}

void SpareRunners::lend(Runner& runner, std::unique_lock<std::mutex>& lock) {
  if (lent_.size() < kMostLent) {
    lent_.push_back(&runner);
  }
  released_.wait(lock, [this, turn = turns_] { return turns_ != turn; });
}

void SpareRunners::assist(Runner& runner) {
  std::unique_lock lock(mutex_);
  if (taken_ && lent_.size() < kMostLent) {
    lend(runner, lock);
  }
}

std::vector<Runner*> SpareRunners::lent() const {
  const std::lock_guard lock(mutex_);
  return lent_;
}

}  // namespace gpufuzz
