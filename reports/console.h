#pragma once

#include <chrono>
#include <mutex>
#include <ostream>
#include <string>

#include "reports/summary.h"

namespace gpufuzz {

/// Text for a person, with a line of progress below it if that is a terminal. Any thread may write.
class Console {
 public:
  /// Standard output, with progress on standard error if that is a terminal. A terminal gets
  /// colour too, unless NO_COLOR is set.
  Console();
  /// Without progress.
  explicit Console(std::ostream& out) : out_(out) {}
  ~Console();

  /// Prints `text` and a line end. Control characters in it never reach the terminal.
  void say(const std::string& text);
  /// Replaces the line of progress, at most ten times a second.
  void progress(const std::string& text);

 private:
  void erase_progress();

  std::mutex mutex_;
  std::ostream& out_;
  bool on_terminal_ = false;
  bool in_colour_ = false;
  bool showing_ = false;
  std::chrono::steady_clock::time_point shown_;
};

/// create_output_folder(), which says so if the results go to another folder than `wanted`.
std::filesystem::path create_result_folder(const std::filesystem::path& wanted, Console& console);

/// "1 case", "2 cases".
std::string counted(uint64_t count, const std::string& noun);

/// "fails 19/20", or "fails 0 of 300, so below 1%", which holds with 95% confidence.
std::string describe_rate(int64_t fails, int64_t runs);

/// `repro` is the reduced program, which is shown if it is short.
std::string describe_finding(const Finding& finding, const std::string& repro);

std::string describe_progress(const Summary& summary);
std::string describe_summary(const Summary& summary);

}  // namespace gpufuzz
