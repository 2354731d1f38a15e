#include "harness/search/feed.h"

#include "harness/search/blindness.h"
#include "reference/memo.h"

namespace gpufuzz {
namespace {

/// A runtime that compiles op by op has most of its kernels after a few hundred cases. Until then,
/// a further round costs little beside the first, and a short campaign has few cases to test with.
uint64_t round_count(const Capabilities& backend, uint64_t index) {
  constexpr uint64_t kEarlyCases = 256;
  const bool compiles_op_by_op = backend.rounds > 1 && backend.op_by_op;
  return backend.rounds * (compiles_op_by_op && index < kEarlyCases ? 3 : 1);
}

}  // namespace

ReadyCase CaseMaker::ready(uint64_t index, uint64_t round, const GeneratedCase* first) const {
  const Memo memo(backend.accuracy);
  GeneratedCase made = first != nullptr ? source.round_of(*first, index, round) : source(index);
  auto unsteered = round == 0 && backend.rounds > 1 ? std::optional(made) : std::nullopt;
  std::vector<std::string> avoided = steering.steer(made.generated.program, index);
  Trial trial(made.generated, backend);
  ReadyCase ready{index, round, std::move(made), std::move(avoided), std::move(trial)};
  if (round == 0) {
    const Job job = ready.trial.job(0, 1, false);
    ready.undetermined = undetermined_share(ready.trial.sharpest());
    ready.traits = traits_of(ready.trial.program(), index, job.program, job.inputs);
    ready.planned = modes_of(ready.trial.program());
    ready.unsteered = std::move(unsteered);
  }
  return ready;
}

Program CaseMaker::program(uint64_t index, uint64_t round) const {
  Program made = source.round_of(source(index), index, round).generated.program;
  steering.steer(made, index);
  return made;
}

Feed::Feed(const CaseMaker& maker, CaseRange range, size_t threads)
    : maker_(maker), range_(range), capacity_(16 * threads) {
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
    std::vector<ReadyCase> spent = std::exchange(spent_, {});
    lock.unlock();
    spent.clear();
    Slot made;
    try {
      made.ready.emplace(maker_.ready(index, 0, nullptr));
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

void Feed::discard(ReadyCase spent) {
  const std::lock_guard lock(mutex_);
  spent_.push_back(std::move(spent));
}

std::optional<ReadyCase> Rounds::next() {
  if (first_ && ++round_ < round_count(maker_.backend, index_)) {
    return maker_.ready(index_, round_, &*first_);
  }
  std::optional<ReadyCase> ready = feed_.next();
  first_ = ready ? std::exchange(ready->unsteered, std::nullopt) : std::nullopt;
  index_ = ready ? ready->index : 0;
  round_ = 0;
  return ready;
}

void Rounds::give_up(uint64_t index) {
  if (index == index_) {
    first_.reset();
  }
}

}  // namespace gpufuzz
