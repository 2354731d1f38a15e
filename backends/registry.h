#pragma once

#include <string>
#include <vector>

#include "backends/protocol/messages.h"
#include "backends/protocol/process.h"

namespace gpufuzz {

/// What a case's header says in place of a backend when it was found with --worker.
constexpr std::string_view kOwnWorker = "worker";

/// The worker said that its runtime or its device is missing.
struct BackendMissing : EnvironmentError {
  using EnvironmentError::EnvironmentError;
};

/// How to start a worker.
struct WorkerSpec {
  std::string backend;  ///< NAME:DEVICE, or kOwnWorker.
  std::vector<std::string> command;
  Start start;
  bool preload = false;  ///< It may use CUDA, so it runs under the preloaded library.
  std::string gpu;       ///< The only one that it is to see. If empty, it sees what we see.
  Environment environment;
  Clock::time_point give_up = Clock::time_point::max();  ///< After this, nothing waits for it.
  std::string without_driver;  ///< What to do if it cannot start for lack of libcuda.
};

/// Every NAME:DEVICE that this gpufuzz has a worker for.
std::vector<std::string> backend_names();

/// The full NAME:DEVICE; a bare NAME stays as it is. Throws InputError if there is none such.
std::string canonical_backend(const std::string& backend);

/// The workers to try for NAME[:DEVICE], in order: a bare NAME stands for each of its devices.
/// Throws InputError, or EnvironmentError if the worker's files are missing.
std::vector<WorkerSpec> backend_specs(const std::string& backend,
                                      const Environment& environment = {});

/// torch:cuda for torch-compile:cuda. Any backend that can run op by op stands for itself.
std::string eager_backend(const std::string& backend);

/// torch:cpu for torch:cuda. A backend without a GPU, or without a CPU, stands for itself.
std::string cpu_backend(const std::string& backend);

/// $GPUFUZZ_JULIA, or else julia. Throws BackendMissing.
std::string julia_program(const Environment& environment = {});

/// $GPUFUZZ_PYTHON, or else python3.
std::string python_program(const Environment& environment = {});

/// The command of a worker that is written in Python, by its NAME.
std::vector<std::string> python_worker(const std::string& runtime,
                                       const Environment& environment = {});

/// Lets anyone's own worker import gpufuzz.kit, whichever Python it runs under.
Environment with_python_kit(Environment environment);

/// Anyone's own worker. The command is split into words, and never seen by a shell.
WorkerSpec own_worker_spec(const std::string& command);

}  // namespace gpufuzz
