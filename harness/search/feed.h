#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "generators/case_source.h"
#include "harness/triage/known/steering.h"
#include "reports/coverage.h"

namespace gpufuzz {

/// The cases `first`, `first + stride`, ... below `end`.
struct CaseRange {
  uint64_t first = 0;
  uint64_t stride = 1;
  uint64_t end = UINT64_MAX;
};

struct ReadyCase {
  uint64_t index;
  uint64_t round;  ///< See CaseSource::round_of().
  GeneratedCase source;
  std::vector<std::string> avoided;  ///< The known bugs that it was steered around.
  Trial trial;
  // What a summary counts. Later rounds have none of it.
  double undetermined = 0;
  CaseTraits traits;
  StressModes planned;
  std::optional<GeneratedCase> unsteered;  ///< Of round 0, where further rounds are made from it.
};

/// Makes a campaign's cases. Any thread may use it.
struct CaseMaker {
  const CaseSource& source;
  const Steering& steering;
  const Capabilities& backend;

  /// `first` is round 0 as it was generated, if that is at hand.
  ReadyCase ready(uint64_t index, uint64_t round, const GeneratedCase* first) const;

  /// The program of such a case alone.
  Program program(uint64_t index, uint64_t round) const;
};

/// Generates and evaluates cases on threads of its own, ahead of the workers, and hands them out
/// in order.
class Feed {
 public:
  Feed(const CaseMaker& maker, CaseRange range, size_t threads);
  ~Feed();

  /// Nothing once the range is used up. Throws what generating the case threw.
  std::optional<ReadyCase> next();

  /// Frees a case on the feed's threads. The thread that serves a fast worker has no time for that.
  void discard(ReadyCase spent);

 private:
  struct Slot {
    std::optional<ReadyCase> ready;
    std::exception_ptr error;
  };

  void produce();

  const CaseMaker& maker_;
  CaseRange range_;  ///< What no thread has started on yet.
  size_t capacity_;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable emptied_;
  std::deque<Slot> slots_;
  std::vector<ReadyCase> spent_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

/// What one worker runs: cases from the feed, each in as many rounds as the backend asks for.
class Rounds {
 public:
  Rounds(Feed& feed, const CaseMaker& maker) : feed_(feed), maker_(maker) {}

  std::optional<ReadyCase> next();

  /// Gives no further round of this case.
  void give_up(uint64_t index);

  void discard(ReadyCase spent) { feed_.discard(std::move(spent)); }

 private:
  Feed& feed_;
  const CaseMaker& maker_;
  std::optional<GeneratedCase> first_;  ///< Of the case that has rounds left.
  uint64_t index_ = 0;
  uint64_t round_ = 0;
};

}  // namespace gpufuzz
