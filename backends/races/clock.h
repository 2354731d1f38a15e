#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gpufuzz::races {

/// Names a piece of work. A lane is a chain of work in which each piece is ordered after the one
/// before it. Time 0 is before all work.
struct Stamp {
  uint32_t lane = 0;
  uint64_t time = 0;

  bool operator==(const Stamp&) const = default;
};

/// A vector clock: the work that is certain to have finished at some point.
class Clock {
 public:
  bool covers(Stamp stamp) const {
    return stamp.time <= (stamp.lane < times_.size() ? times_[stamp.lane] : 0);
  }

  void include(Stamp stamp) {
    if (!covers(stamp)) {
      times_.resize(std::max<size_t>(times_.size(), stamp.lane + 1));
      times_[stamp.lane] = stamp.time;
    }
  }

  /// Returns whether that added anything.
  bool join(const Clock& other) {
    times_.resize(std::max(times_.size(), other.times_.size()));
    bool grew = false;
    for (size_t lane = 0; lane < other.times_.size(); ++lane) {
      grew |= other.times_[lane] > times_[lane];
      times_[lane] = std::max(times_[lane], other.times_[lane]);
    }
    return grew;
  }

 private:
  std::vector<uint64_t> times_;
};

}  // namespace gpufuzz::races
