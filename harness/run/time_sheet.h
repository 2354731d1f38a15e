#pragma once

#include <mutex>

#include "backends/protocol/process.h"
#include "reports/summary.h"

namespace gpufuzz {

/// What one worker's time has gone on. At each moment it counts towards exactly one activity. Any
/// thread may use it.
class TimeSheet {
 public:
  /// Books the time to an activity while it lives, and then to the one before.
  class Entry {
   public:
    Entry(TimeSheet& sheet, Activity activity) : sheet_(sheet), before_(sheet.turn_to(activity)) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { sheet_.turn_to(before_); }

   private:
    TimeSheet& sheet_;
    Activity before_;
  };

  /// Books time that has passed already to another activity.
  void rebook(Activity from, Activity to, Clock::duration time) {
    const std::lock_guard lock(mutex_);
    spent_[from] -= seconds_in(time);
    spent_[to] += seconds_in(time);
  }

  TimeSpent spent() const {
    const std::lock_guard lock(mutex_);
    TimeSpent all = spent_;
    all[current_] += seconds_in(Clock::now() - since_);
    return all;
  }

 private:
  Activity turn_to(Activity activity) {
    const std::lock_guard lock(mutex_);
    const auto now = Clock::now();
    spent_[current_] += seconds_in(now - std::exchange(since_, now));
    return std::exchange(current_, activity);
  }

  mutable std::mutex mutex_;
  TimeSpent spent_;
  Activity current_ = Activity::Idle;
  Clock::time_point since_ = Clock::now();
};

}  // namespace gpufuzz
