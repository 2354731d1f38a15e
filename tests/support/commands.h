#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/protocol/process.h"

namespace gpufuzz::testing {

/// A folder that is deleted with everything in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }

  /// Writes a file and returns its path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

struct Finished {
  int status = 0;  ///< 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

/// Runs a command in `folder` to its end.
Finished run_command(const Scratch& folder, const std::vector<std::string>& command,
                     const Environment& environment = {});

/// Runs the gpufuzz that was built with the tests.
Finished run_gpufuzz(const Scratch& folder, std::vector<std::string> arguments,
                     const Environment& environment = {});

/// A file of the checkout.
std::string source_file(const std::string& name);

}  // namespace gpufuzz::testing
