#pragma once

#include <stdexcept>
#include <string>

namespace gpufuzz {

/// The exit statuses of the command line.
enum ExitStatus : int { kNothingNew = 0, kNewFinding = 1, kBadInput = 2, kBrokenEnvironment = 3 };

/// Bad usage or input. The message is one line that names the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;

  /// Names the file and, unless it is 0, the line.
  InputError(const std::string& file, int line, const std::string& cause)
      : std::runtime_error(file + (line > 0 ? ":" + std::to_string(line) : "") + ": " + cause) {}
};

/// The machine, a runtime or a worker cannot do what was asked, so nothing was tested.
struct EnvironmentError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gpufuzz
