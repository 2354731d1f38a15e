#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "harness/run/verdict.h"
#include "harness/search/feed.h"
#include "reports/console.h"

namespace gpufuzz {

/// A campaign's summary, which it keeps on disk from the first moment on. Any thread may call it.
/// Whatever writes throws WriteError.
class LiveSummary {
 public:
  LiveSummary(Summary summary, std::filesystem::path folder, Console& console);

  /// Of the search, which began when this was made.
  Clock::duration elapsed() const { return Clock::now() - start_; }
  double seconds() const { return std::chrono::duration<double>(elapsed()).count(); }

  /// Also throws if the progress could not be written in the meantime.
  void count(const ReadyCase& ready, const Verdict& verdict);
  void count_lost();
  void add_unsorted(const std::filesystem::path& file);

  /// Writes every report before it returns, unless only the sightings have changed.
  void set_findings(const std::vector<Finding>& findings);

  Summary snapshot();
  /// Ends the writing of progress, so that the caller can write the last word.
  Summary close();

 private:
  void write_until_closed(const std::stop_token& closing);

  const std::filesystem::path folder_;
  Console& console_;
  const Clock::time_point start_ = Clock::now();
  const uint64_t shards_;
  std::mutex writing_;  ///< Taken first, so that an older state never replaces a newer one.
  std::mutex counting_;
  Summary summary_;
  std::exception_ptr write_error_;
  std::jthread writer_;
};

}  // namespace gpufuzz
