#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "harness/reduce/tester.h"
#include "harness/target.h"
#include "reports/console.h"

namespace gpufuzz {

/// The runs that show a case 99 times in 100, going by the rate in its header.
int64_t runs_to_see(const Rate& rate);

/// Runs stored cases, keeping one worker for each target that they ask for.
class Replayer {
 public:
  struct Result {
    const Target& target;
    Tally tally;
    WorkerRunner& runner;
  };

  /// Repeats the case `runs` times. Without a number, it goes on until a pass means something, or
  /// until a failure has been seen and, if `wants_rate`, its rate too. Throws as Target does, and
  /// InputError.
  Result replay(const Case& stored, const std::filesystem::path& path, const TargetChoice& choice,
                std::optional<int64_t> runs, bool wants_rate, std::optional<Kind> kind = {});

  uint64_t executions() const;

 private:
  struct Started {
    TargetChoice choice;
    std::unique_ptr<Target> target;
    std::unique_ptr<WorkerRunner> runner;
    std::string missing;  ///< Why there is no target.
  };
  Started& start(const TargetChoice& choice);

  std::vector<Started> started_;
};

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
