#include "harness/triage/spare_runners.h"

#include <algorithm>

namespace gpufuzz {
namespace {

/// Candidates run on the guess that those before them fail, so further ones are mostly wasted.
constexpr size_t kMostLent = 7;

}  // namespace

SpareRunners::Turn::Turn(SpareRunners& spares) : spares_(spares) {
  const std::lock_guard lock(spares.mutex_);
  granted_ = !std::exchange(spares.taken_, true);
}

SpareRunners::Turn::~Turn() {
  if (granted_) {
    const std::lock_guard lock(spares_.mutex_);
    spares_.taken_ = false;
    spares_.lent_.clear();
    ++spares_.turns_;
    spares_.released_.notify_all();
  }
}

bool SpareRunners::is_taken() const {
  const std::lock_guard lock(mutex_);
  return taken_;
}

void SpareRunners::assist(Runner& runner, size_t most_lent) {
  std::unique_lock lock(mutex_);
  if (taken_ && lent_.size() < std::min(most_lent, kMostLent)) {
    lent_.push_back(&runner);
    released_.wait(lock, [this, turn = turns_] { return turns_ != turn; });
  }
}

std::vector<Runner*> SpareRunners::lent() const {
  const std::lock_guard lock(mutex_);
  return lent_;
}

}  // namespace gpufuzz
