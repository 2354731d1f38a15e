#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "backends/protocol/process.h"
#include "reports/console.h"

namespace gpufuzz {

/// A campaign's summary, which it keeps on disk from the first moment on. Any thread may call it.
/// Whatever writes throws WriteError.
class LiveSummary {
 public:
  using Change = std::function<void(Summary&)>;

  /// `refresh` adds to a copy of the summary whatever is counted elsewhere.
  LiveSummary(Summary summary, std::filesystem::path folder, Change refresh, Console& console);

  /// Since this was made.
  double seconds() const { return seconds_in(Clock::now() - start_); }

  /// The change reaches the disk within 2 s. This also throws if an earlier one did not.
  void update(const Change& change);

  /// Writes every report before it returns.
  void publish(const Change& change);

  Summary snapshot();
  /// Ends the writing of progress, so that the caller can write the last word.
  Summary close();

 private:
  void write_until_closed(const std::stop_token& closing);

  const std::filesystem::path folder_;
  const Change refresh_;
  Console& console_;
  const Clock::time_point start_ = Clock::now();
  std::mutex writing_;  ///< Taken first, so that an older state never replaces a newer one.
  std::mutex counting_;
  Summary summary_;
  std::exception_ptr write_error_;
  std::jthread writer_;
};

}  // namespace gpufuzz
