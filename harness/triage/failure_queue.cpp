#include "harness/triage/failure_queue.h"

#include <algorithm>

#include "harness/triage/record.h"
#include "program/files.h"

namespace gpufuzz {
namespace {

/// Of the failures that wait, and again of those that stay on disk unsorted. A frequent bug can
/// cause thousands, and `gen` makes any of them again.
constexpr size_t kMostKept = 200;

std::string unsorted_name(const Suspect& suspect) {
  return "case-" + std::to_string(suspect.index) + ".unsorted.case";
}

}  // namespace

/// To be called with the mutex held.
uint64_t FailureQueue::familiarity(const Suspect& suspect) const {
  if (suspect.resembles.empty()) {
    return 0;
  }
  // One that resembles a bug, and is shown not to be that bug, comes right after the novel ones.
  const auto turns = turns_.find(suspect.resembles);
  return suspect.unlike_the_first ? 1 : 2 + (turns == turns_.end() ? 0 : turns->second);
}

void FailureQueue::add(Suspect suspect) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMostKept) {
    summary_.update([](Summary& summary) { ++summary.unsorted_cases; });
    const auto dullest =
        std::ranges::max_element(waiting_, {}, [&](const Suspect& it) { return familiarity(it); });
    if (familiarity(*dullest) <= familiarity(suspect)) {
      return;
    }
    std::filesystem::remove(folder_ / dullest->file);
    pending_is_taken_ &= dullest->file != kPendingName;
    waiting_.erase(dullest);
  }
  suspect.file =
      std::exchange(pending_is_taken_, true) ? unsorted_name(suspect) : std::string(kPendingName);
  write_file(folder_ / suspect.file,
             text_of_failure(suspect.original.program, suspect.original.failure, target_));
  waiting_.push_back(std::move(suspect));
}

std::optional<Suspect> FailureQueue::take(bool may_reduce, size_t bugs) {
  const std::lock_guard lock(mutex_);
  auto best = waiting_.end();
  for (auto each = waiting_.begin(); each != waiting_.end(); ++each) {
    if ((may_reduce || each->unlike_the_first != bugs) &&
        (best == waiting_.end() || familiarity(*each) < familiarity(*best))) {
      best = each;
    }
  }
  if (best == waiting_.end()) {
    return std::nullopt;
  }
  ++turns_[best->resembles];
  Suspect taken = std::move(*best);
  waiting_.erase(best);
  return taken;
}

void FailureQueue::put_back(Suspect suspect) {
  const std::lock_guard lock(mutex_);
  waiting_.push_front(std::move(suspect));
}

void FailureQueue::reconsider(const Bug& bug) {
  const std::lock_guard lock(mutex_);
  for (Suspect& suspect : waiting_) {
    if (familiarity(suspect) <= 1 && resembles(bug, suspect.left, target_.capabilities())) {
      suspect.resembles = bug.id;
      suspect.unlike_the_first.reset();
    }
  }
}

void FailureQueue::settle(const Suspect& suspect) {
  const std::lock_guard lock(mutex_);
  std::filesystem::remove(folder_ / suspect.file);
  pending_is_taken_ &= suspect.file != kPendingName;
}

void FailureQueue::set_aside(const Suspect& suspect) {
  novel_set_aside_ += suspect.resembles.empty() ? 1 : 0;
  const std::string name = unsorted_name(suspect);
  summary_.update([&](Summary& summary) {
    ++summary.unsorted_cases;
    if (summary.unsorted.size() < kMostKept || suspect.resembles.empty()) {
      std::filesystem::rename(folder_ / suspect.file, folder_ / name);
      summary.unsorted.emplace_back(name);
    } else {
      std::filesystem::remove(folder_ / suspect.file);
    }
  });
  const std::lock_guard lock(mutex_);
  pending_is_taken_ &= suspect.file != kPendingName;
}

void FailureQueue::close() {
  while (const auto suspect = take(true, 0)) {
    set_aside(*suspect);
  }
}

bool FailureQueue::is_empty() const {
  const std::lock_guard lock(mutex_);
  return waiting_.empty();
}

bool FailureQueue::has_novel() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(waiting_, [&](const Suspect& it) { return familiarity(it) <= 1; });
}

}  // namespace gpufuzz
