#pragma once

#include <chrono>
#include <mutex>
#include <ostream>
#include <string>
#include <thread>

#include "reports/summary.h"

namespace gpufuzz {

/// Text for a person, with a line of progress. Any thread may write.
class Console {
 public:
  /// Standard output, with progress on standard error. A terminal gets colour too, unless NO_COLOR
  /// is set.
  Console();
  /// Without progress.
  explicit Console(std::ostream& out) : out_(out) {}
  /// With the latest progress as a plain line on `log`, once in each `interval`.
  Console(std::ostream& out, std::ostream& log, std::chrono::milliseconds interval)
      : out_(out), log_(&log), interval_(interval) {}
  ~Console();

  /// Prints `text` and a line end. Control characters in it never reach the terminal.
  void say(const std::string& text);
  /// On a terminal this replaces the line of progress, at most ten times a second. Elsewhere the
  /// latest progress is printed every 30 s, so that a CI job shows that it is alive.
  void progress(const std::string& text);
  /// As progress(), but a terminal shows nothing.
  void keep_alive(const std::string& text);

 private:
  void erase_progress();
  void log_progress(const std::stop_token& closing);

  std::mutex mutex_;
  std::ostream& out_;
  std::ostream* log_ = nullptr;
  std::chrono::milliseconds interval_{};
  bool on_terminal_ = false;
  bool in_colour_ = false;
  bool showing_ = false;
  std::chrono::steady_clock::time_point shown_;
  std::string latest_;
  std::jthread logger_;
};

/// create_output_folder(), which says so if the results go to another folder than `wanted`.
std::filesystem::path create_result_folder(const std::filesystem::path& wanted, Console& console);

/// "1 case", "2 cases".
std::string counted(uint64_t count, const std::string& noun);

/// "fails 19/20", or "fails 0 of 300 runs, so its rate is below 1% with 95% confidence".
std::string describe_rate(int64_t fails, int64_t runs);

/// "6 statements, ", or nothing for a command that needs no stress.
std::string describe_length(const Finding& finding);

/// `repro` is the reduced program, which is shown if it is short.
std::string describe_finding(const Finding& finding, const std::string& repro);

/// Such as "no regression: there it fails 20/20".
std::string describe_baseline(const BaselineRate& rate);

std::string describe_changes(const Changes& changes);
std::string describe_progress(const Summary& summary);
std::string describe_summary(const Summary& summary);

}  // namespace gpufuzz
