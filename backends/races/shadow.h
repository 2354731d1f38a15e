#pragma once

#include <map>

#include "backends/races/task.h"

namespace gpufuzz::races {

/// Two accesses to the same bytes that nothing orders.
struct Conflict {
  TaskPointer earlier;  ///< The one that was checked first.
  Use earlier_use = Use::Read;
  TaskPointer later;
  Use later_use = Use::Read;
  Overlap overlap;
  bool across_threads = false;  ///< See Race.
  TaskPointer producer;         ///< May be null, as may `allocation`.
  TaskPointer allocation;
};

/// Remembers, for each byte, the accesses that a later one could race with: the last write, and
/// the reads and atomics since. Every conflict that it returns is real, and on each byte that has
/// a race it returns at least one.
class Shadow {
 public:
  /// An access is forgotten after this many further steps. The driver queues about a thousand
  /// launches at most, so by then only a very long kernel is still running.
  static constexpr uint64_t kRememberedSteps = 1 << 16;

  /// Takes the task's footprint. All work that is ordered before it must have been checked. There
  /// is one conflict for each task that it races with.
  std::vector<Conflict> check(const TaskPointer& task);

  size_t segment_count() const { return segments_.size(); }

 private:
  struct Entry {
    TaskPointer task;
    Use use;
    Mask mask;

    bool operator==(const Entry&) const = default;
  };
  struct Segment {
    uint64_t end = 0;
    std::vector<Entry> entries;
  };
  using Segments = std::map<uint64_t, Segment>;

  /// The first segment from `address` on. One that has `address` inside is split there.
  Segments::iterator split_at(uint64_t address);
  void allocate(const TaskPointer& task);
  void touch(const Entry& access, Range range, std::vector<Conflict>& found);
  void compare(const Entry& access, Range range, const Segment& segment,
               std::vector<Conflict>& found) const;
  static void remember(const Entry& access, Range range, Segment& segment);
  void forget_before(uint64_t sequence);

  Segments segments_;
  std::map<uint64_t, TaskPointer> allocations_;
  uint64_t next_sweep_ = kRememberedSteps;
};

}  // namespace gpufuzz::races
