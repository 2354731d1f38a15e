#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/run/runner.h"

namespace gpufuzz {

/// What to test, as far as a command line, a manifest or a case's header says.
struct TargetChoice {
  std::string backend;
  std::string worker;
  std::optional<std::vector<std::string>> faults;
  bool careless = false;
  bool require_eviction = false;
  bool races = false;
  Environment environment;  ///< For its workers.

  static TargetChoice of(const Header& header);

  /// The backend that it names, or the default one.
  std::string name() const;

  /// This choice, with its gaps filled from a weaker one. Faults and carelessness belong to a
  /// runtime, so they are not taken over when the runtime is another.
  TargetChoice over(const TargetChoice& weaker) const;

  bool operator==(const TargetChoice&) const = default;
};

/// A backend that has started and declared itself.
class Target {
 public:
  /// Without a backend it is builtin: on a GPU if there is one, and simulated if not.
  /// Throws BackendMissing, another EnvironmentError, or InputError.
  explicit Target(const TargetChoice& choice);

  const Capabilities& capabilities() const { return capabilities_; }
  /// NAME:DEVICE, or what the user's own worker calls itself.
  const std::string& name() const { return capabilities_.name; }
  /// The name, with any faults and controls that are switched on.
  std::string label() const;
  /// The command of the user's own worker, or "".
  const std::string& own_worker() const { return choice_.worker; }
  /// Why a GPU was passed over, if one was.
  const std::string& passed_over() const { return passed_over_; }

  /// How long its first worker took to start.
  Duration start_time() const { return start_time_; }

  /// The header of a case that fails here.
  Header header() const;
  std::string replay_command(const std::filesystem::path& file) const;

  /// If the backend runs on a GPU and several are visible, starts a worker on each, up to `most`.
  /// Returns a line for each one that is passed over, because it fails or is unlike the first.
  std::vector<std::string> spread_over_gpus(size_t most);
  /// Those that the runners take turns at, if they are spread.
  std::vector<std::string> gpus() const;

  /// As many workers as the cores and the free GPU memory suit.
  size_t default_jobs() const;
  /// The first take over the workers that were started here; the others start theirs on demand.
  std::vector<std::unique_ptr<WorkerRunner>> make_runners(size_t count);

 private:
  /// Where workers run, with one that no runner has taken yet.
  struct Place {
    std::string gpu;
    std::unique_ptr<Worker> started;
  };

  TargetChoice choice_;
  WorkerSpec spec_;
  Capabilities capabilities_;
  std::vector<Place> places_;
  std::string passed_over_;
  Duration start_time_{};
};

/// The outputs of a stored case. Their accuracy is builtin's, unless `choice` names a backend.
Expected evaluate_file(const std::filesystem::path& path, const TargetChoice& choice);

/// The shell command that replays a file. `worker` is the user's own, or empty.
std::string replay_command_for(const std::filesystem::path& file, const std::string& worker);

/// "torch" for "torch:cuda".
std::string runtime_of(const std::string& backend);

}  // namespace gpufuzz
