#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "harness/run/target.h"
#include "reports/console.h"

namespace gpufuzz {

struct ReplayOptions {
  enum class Mode : uint8_t { Plain, Bisect, Interesting };

  std::vector<std::filesystem::path> paths;
  TargetChoice target;
  std::optional<int64_t> runs;
  std::filesystem::path out;  ///< May be empty.
  Mode mode = Mode::Plain;
  bool strict = false;  ///< A row that is for another backend than the one named has to pass.
};

/// `gpufuzz replay`, with the plain exit statuses in every mode.
int run_replay(const ReplayOptions& options, Console& console);

}  // namespace gpufuzz
