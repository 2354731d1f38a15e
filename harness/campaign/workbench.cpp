#include "harness/campaign/workbench.h"

namespace gpufuzz {
namespace {

/// Candidates run on the guess that those before them fail, so further ones are mostly wasted.
constexpr size_t kMostLent = 7;

}  // namespace

Workbench::Turn::Turn(Workbench& bench, Runner& runner) : bench_(bench) {
  std::unique_lock lock(bench.mutex_);
  while (bench.taken_) {
    bench.lend(runner, lock);
  }
  bench.taken_ = true;
}

Workbench::Turn::~Turn() {
  const std::lock_guard lock(bench_.mutex_);
  bench_.taken_ = false;
  bench_.lent_.clear();
  ++bench_.turns_;
  bench_.released_.notify_all();
}

void Workbench::lend(Runner& runner, std::unique_lock<std::mutex>& lock) {
  if (lent_.size() < kMostLent) {
    lent_.push_back(&runner);
  }
  released_.wait(lock, [this, turn = turns_] { return turns_ != turn; });
}

void Workbench::assist(Runner& runner) {
  std::unique_lock lock(mutex_);
  if (taken_ && lent_.size() < kMostLent) {
    lend(runner, lock);
  }
}

std::vector<Runner*> Workbench::lent() const {
  const std::lock_guard lock(mutex_);
  return lent_;
}

}  // namespace gpufuzz
