#include "harness/search/search_thread.h"

#include "harness/run/interrupt.h"

namespace gpufuzz {
namespace {

/// How many of the cases that a worker ran before a failure are tried as its cause.
constexpr size_t kRememberedCases = 1000;

}  // namespace

bool SearchThread::step(const std::function<bool()>& is_over,
                        const std::function<void(Judged&)>& report) {
  const TimeSheet::Entry booked(runner_.time(), Activity::Search);
  fetch(is_over);
  submit(is_over);
  judge_finished(report);
  fetch(is_over);
  collect();
  return !finished_.empty() || (!ready_.empty() && !is_over());
}

void SearchThread::fetch(const std::function<bool()>& is_over) {
  // With nothing in flight, the worker only waits for the generators.
  const TimeSheet::Entry booked(runner_.time(),
                                flying_.empty() ? Activity::Idle : Activity::Search);
  // A failure waits for up to two batches, so they start small and grow with the campaign.
  const size_t batch = std::min(backend_.in_flight, 1 + judged_ / 16);
  while (ready_.size() < batch && !is_over()) {
    std::optional<ReadyCase> next = rounds_.next();
    if (!next) {
      return;
    }
    ready_.push_back(std::move(*next));
  }
}

void SearchThread::submit(const std::function<bool()>& is_over) {
  // A case that ended its worker is dealt with first, since the next worker is slow to start.
  if (!finished_.empty() && finished_.back().execution.fate != Execution::Fate::Answered) {
    return;
  }
  // A case that cannot join this batch is overtaken, unless that could mix up a case's rounds.
  for (auto next = ready_.begin(); next != ready_.end() && !is_over();) {
    if (runner_.has_room_for(next->trial)) {
      runner_.submit(next->trial);
      flying_.push_back({std::move(*next), runner_.generation()});
      next = ready_.erase(next);
    } else {
      next = backend_.rounds == 1 ? std::next(next) : ready_.end();
    }
  }
}

void SearchThread::judge_finished(const std::function<void(Judged&)>& report) {
  for (; !finished_.empty(); finished_.pop_front()) {
    Sent& sent = finished_.front();
    if (std::exchange(generation_, sent.generation) != sent.generation) {
      history_.clear();
    }
    const auto [index, round] = std::pair(sent.ready.index, sent.ready.round);
    Verdict verdict = judge(sent.ready.trial, 0, sent.execution, backend_);
    // The signal that ends the campaign reaches its workers too.
    const bool is_void = (verdict.killed && interrupted()) ||
                         (verdict.kind && std::exchange(failed_, index) == index);
    if (verdict.kind) {
      rounds_.give_up(index);
    }
    if (!is_void) {
      ++judged_;
      Judged judged{std::move(sent.ready), std::move(verdict)};
      report(judged);
      rounds_.discard(std::move(judged.ready));
    }
    history_.emplace_back(index, round);
    if (history_.size() > kRememberedCases) {
      history_.pop_front();
    }
  }
}

void SearchThread::collect() {
  while (!flying_.empty()) {
    Sent& oldest = flying_.front();
    if (oldest.generation != runner_.generation()) {
      // Its worker ended before it got there.
      ready_.push_front(std::move(flying_.back().ready));
      flying_.pop_back();
      continue;
    }
    waiting_since_ = Clock::now();
    oldest.execution = runner_.collect();
    // A runtime that asks for rounds compiles when it first runs a program.
    const bool first_run_compiles = backend_.rounds > 1 && oldest.ready.round == 0;
    runner_.time().rebook(
        Activity::Search, Activity::Compile,
        first_run_compiles ? Clock::now() - waiting_since_ : oldest.execution.preparing);
    finished_.push_back(std::move(oldest));
    flying_.pop_front();
  }
  for (Sent& sent : finished_) {
    runner_.retry_without_stalls(sent.ready.trial, 0, sent.execution);
  }
}

std::optional<std::pair<ReadyCase, Clock::duration>> SearchThread::take_stuck() {
  if (flying_.empty()) {
    return std::nullopt;
  }
  std::pair stuck(std::move(flying_.front().ready), Clock::now() - waiting_since_);
  flying_.clear();
  return stuck;
}

}  // namespace gpufuzz
