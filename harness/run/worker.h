#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <optional>

#include "backends/protocol/channel.h"
#include "backends/protocol/shared_arrays.h"
#include "backends/registry.h"

namespace gpufuzz {

namespace preload {
class Control;
}

/// The race checker was asked for, on a backend that has no streams for it to watch.
struct NoRacesToCheck : InputError {
  using InputError::InputError;
};

/// A program as it is sent, with one data set.
struct Job {
  uint64_t id = 0;           ///< Jobs with one id share their program, which is then prepared once.
  std::string_view program;  ///< From encode_program().
  Settings settings;
  std::span<const uint8_t> inputs;
  uint64_t output_bytes = 0;
  Duration allowance{};    ///< What the program's stalls and size add to the declared deadlines.
  double patience = 1;     ///< A factor on the deadline for running.
  bool scrub = true;       ///< See Run.
  bool searching = false;  ///< A hang will be confirmed, so the worker's idle deadline applies.
};

/// What came of a job.
struct Execution {
  enum class Fate : uint8_t { Answered, Died, TimedOut };

  Fate fate = Fate::Answered;
  Report report;  ///< With the preloaded library's counts added. Its message explains any fate.
  Bytes outputs;
  std::optional<Ending> ending;
  std::string log;  ///< For whoever holds the worker to fill in.
  bool fits_without_stalls =
      false;  ///< It ran out of memory, and the same program without stalls did not.
  Clock::duration preparing{};  ///< How long the answer to the prepare kept the harness waiting.
};

/// One worker process. After a job that it does not answer, it is of no further use.
class Worker {
 public:
  /// Starts it and waits for its declaration. Throws EnvironmentError, or InputError if it lacks
  /// a fault that was asked for.
  explicit Worker(const WorkerSpec& spec);
  ~Worker();

  const Capabilities& capabilities() const { return capabilities_; }

  /// Whether the job can be sent now, ahead of the answers to those in flight.
  bool has_room_for(const Job& job) const;
  bool is_busy() const { return !flying_.empty(); }

  /// Sends a job and returns, so that the caller can work while the worker does.
  void submit(const Job& job);

  /// Waits for the oldest job in flight. Throws EnvironmentError if the worker breaks the
  /// protocol or the preloaded library fails.
  Execution collect();

  void give_up_at(Clock::time_point time) { channel_->give_up_at(time); }

  /// The end of what it wrote to its stdout and stderr.
  std::string log() const;

 private:
  struct Flying {
    Job job;  ///< What its views pointed to may be gone.
    bool preparing = false;
    std::optional<SharedPlace> shared;
    std::exception_ptr sending_error;
  };

  void greet(const WorkerSpec& spec);
  std::optional<SharedPlace> place_for(const Job& job) const;
  Execution await_answers(const Flying& flying);
  Execution await_answer(const Flying& flying, Duration limit);
  void watch_for_idleness(Duration longest, Clock::time_point deadline);
  void add_races(Execution& execution);
  std::string cause_of_death(std::optional<Ending>& ending) const;

  std::string name_;
  bool is_checked_ = false;  ///< By the race checker for real GPUs.
  Descriptor log_;
  std::unique_ptr<preload::Control> control_;
  std::optional<Process> process_;
  std::optional<Channel> channel_;
  Capabilities capabilities_;
  std::optional<SharedArrays> arrays_;
  std::deque<Flying> flying_;
  uint64_t prepared_ = 0;
  uint64_t runs_ = 0;
};

}  // namespace gpufuzz
