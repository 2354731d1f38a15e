#include "harness/search/feed.h"

#include "reference/memo.h"

namespace gpufuzz {

Feed::Feed(const CaseSource& source, const Capabilities& backend, CaseRange range, size_t threads)
    : source_(source), backend_(backend), range_(range), capacity_(16 * threads) {
  // The queue is deep enough that one large case does not leave the other threads idle.
  for (size_t i = 0; i < threads; ++i) {
    threads_.emplace_back(&Feed::produce, this);
  }
}

Feed::~Feed() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  emptied_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

void Feed::produce() {
  std::unique_lock lock(mutex_);
  while (true) {
    emptied_.wait(lock, [&] { return closing_ || slots_.size() < capacity_; });
    if (closing_ || range_.first >= range_.end) {
      return;
    }
    const uint64_t index = range_.first;
    range_.first += range_.stride;
    Slot& slot = slots_.emplace_back();
    lock.unlock();
    Slot made;
    try {
      const Memo memo(backend_.accuracy);
      GeneratedCase generated = source_(index);
      Trial trial(generated.generated, backend_);
      const double undetermined = undetermined_share(trial.expected(0));
      made.ready.emplace(ReadyCase{index, std::move(generated), std::move(trial), undetermined});
    } catch (const std::exception& error) {
      made.error = std::make_exception_ptr(
          EnvironmentError("cannot generate case " + std::to_string(index) + ": " + error.what()));
    }
    lock.lock();
    slot = std::move(made);
    if (&slot == &slots_.front()) {
      filled_.notify_all();
    }
  }
}

std::optional<ReadyCase> Feed::next() {
  std::unique_lock lock(mutex_);
  filled_.wait(lock, [&] {
    return slots_.empty() ? range_.first >= range_.end
                          : slots_.front().ready || slots_.front().error;
  });
  if (slots_.empty()) {
    return std::nullopt;
  }
  Slot slot = std::move(slots_.front());
  slots_.pop_front();
  emptied_.notify_one();
  filled_.notify_all();
  if (slot.error) {
    std::rethrow_exception(slot.error);
  }
  return std::move(slot.ready);
}

std::optional<ReadyCase> Rounds::next() {
  if (first_ && ++round_ < backend_.rounds) {
    const Memo memo(backend_.accuracy);
    GeneratedCase again = source_.round_of(*first_, index_, round_);
    Trial trial(again.generated, backend_);
    return ReadyCase{index_, std::move(again), std::move(trial), 0, round_};
  }
  std::optional<ReadyCase> ready = feed_.next();
  first_.reset();
  if (ready && backend_.rounds > 1) {
    first_ = ready->source;
    index_ = ready->index;
    round_ = 0;
  }
  return ready;
}

void Rounds::give_up(uint64_t index) {
  if (index == index_) {
    first_.reset();
  }
}

}  // namespace gpufuzz
