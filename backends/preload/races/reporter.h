#pragma once

// Writes races, and the work that could not be seen, into the harness's trace.

#include <chrono>
#include <functional>
#include <mutex>

#include "backends/preload/observer.h"
#include "backends/races/shadow.h"

namespace gpufuzz::races {

class Reporter {
 public:
  using NameFrames = std::function<std::string(const Site&)>;

  explicit Reporter(const preload::Services& services) : services_(services) {}

  /// `describe` is called only for a pair of places that is new in this run. One thread alone may
  /// call this.
  void add_conflict(const Conflict& conflict,
                    const std::function<Race(const NameFrames&)>& describe);

  void add_unseen(std::string_view name, preload::Unseen what);
  /// Unless it is `urgent`, this writes only now and then.
  void flush_unseen(bool urgent);

 private:
  struct Known {
    uint64_t number = 0;
    uint64_t repeats = 0;
  };

  std::string name_frames(const Site& site);

  const preload::Services& services_;
  uint64_t run_ = 0;
  std::unordered_map<uint64_t, Known> known_;
  size_t across_threads_ = 0;
  std::unordered_map<void*, std::string> frame_names_;

  std::mutex unseen_mutex_;
  std::map<std::pair<std::string, preload::Unseen>, uint64_t> unseen_;
  std::chrono::steady_clock::time_point next_flush_;
};

}  // namespace gpufuzz::races
