#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "generators/case_source.h"
#include "harness/trial.h"

namespace gpufuzz {

/// The cases `first`, `first + stride`, ... below `end`.
struct CaseRange {
  uint64_t first = 0;
  uint64_t stride = 1;
  uint64_t end = UINT64_MAX;
};

struct ReadyCase {
  uint64_t index;
  GeneratedCase source;
  Trial trial;
  double undetermined;
};

/// Generates and evaluates cases on threads of its own, ahead of the workers, and hands them out
/// in order.
class Feed {
 public:
  Feed(const CaseSource& source, const Capabilities& backend, CaseRange range, size_t threads);
  ~Feed();

  /// Nothing once the range is used up. Throws what generating the case threw.
  std::optional<ReadyCase> next();

 private:
  struct Slot {
    std::optional<ReadyCase> ready;
    std::exception_ptr error;
  };

  void produce();

  const CaseSource& source_;
  const Capabilities& backend_;
  CaseRange range_;  ///< What no thread has started on yet.
  size_t capacity_;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable emptied_;
  std::deque<Slot> slots_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace gpufuzz
