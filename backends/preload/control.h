#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/preload/shared.h"
#include "backends/protocol/process.h"

namespace gpufuzz::preload {

struct RunPlan {
  bool poison = false;
  uint64_t cap = 0;                     ///< Bytes of device memory, 0 for no cap.
  uint64_t fail_allocation = 0;         ///< From 1, counted from begin_run; 0 for none.
  bool end_stalls_when_blocked = true;  ///< For the stalls that gpufuzz_stall asks for.

  // The rest steers a program that does not know about the library.
  PoisonRule poison_rule;
  std::vector<StallRule> stall_rules;  ///< At most kMaxStallRules.
  bool describe_actions = false;
  bool trace_memory = false;
  bool watch_host = true;  ///< See Settings, also for the next.
  bool count_pinned_copies = false;
};

struct RunCounts {
  uint64_t launches = 0;  ///< Kernels, graphs, copies and memsets, outside graph capture.
  uint64_t stalls = 0;    ///< Only those that were still pending when the host went on.
  uint64_t poisoned = 0;
  uint64_t capped = 0;  ///< Allocations that the cap refused.
  uint64_t failed_allocations = 0;
  uint64_t live_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;      ///< Requests for device memory.
  uint64_t driver_refusals = 0;  ///< Those that the card itself had no room for.
  uint64_t fresh_blocks = 0;     ///< Device and pinned blocks that poison could have filled.
  uint64_t heaps_shrunk = 0;
  uint64_t streams_used = 0;     ///< A bit for each of the first 64 stream numbers.
  uint64_t processes = 0;        ///< Those that first used the driver in this run.
  uint64_t checked_kernels = 0;  ///< See Counter, for these four.
  uint64_t checked_copies = 0;
  uint64_t timings = 0;
  uint64_t pinned_copies = 0;
};

/// What the library wrote down during a run.
struct Trace {
  std::vector<Record> records;
  std::map<uint64_t, std::string> texts;
  bool complete = true;  ///< False if it ran out of room.

  /// Empty for an unknown key.
  std::string text(uint64_t key) const;
};

/// By default a context has 8 hardware queues, and streams that share one are held together. A
/// process that keeps more streams busy needs this in its environment, and takes a second longer
/// to start.
constexpr std::pair<const char*, const char*> kMoreQueues{"CUDA_DEVICE_MAX_CONNECTIONS", "32"};

/// Steers the library in every process that is started with `environment()`.
class Control {
 public:
  /// `device_heap` is the most that kernels may `malloc`, or 0 to leave that alone. A trace needs
  /// `trace_capacity` bytes. Throws EnvironmentError if the library is missing.
  explicit Control(uint64_t device_heap = 0, uint64_t trace_capacity = 0);

  /// What to add to a child's environment. It holds for as long as this object lives.
  std::map<std::string, std::string> environment(const Environment& added = {}) const;

  /// Resets the counts and forgets pending gpufuzz_stall calls. The processes must be idle.
  void begin_run(const RunPlan& plan);

  /// Waits until the race checker has judged all that it was given. False if it never does.
  bool await_checker(Clock::time_point deadline) const;

  RunCounts end_run();

  /// The trace since begin_run. Each text is written once, so this suits processes that live for
  /// one run, or that call gpufuzz_settle between runs.
  Trace trace() const;

  /// Why the library could not do its work, or nothing.
  std::string failure() const;
  bool checker_is_missing() const { return shared_->checker_missing; }
  /// Makes room for the next failure. The processes must be idle.
  void forget_failure();

  /// A warning that names the functions which the child has asked for and which are too new to be
  /// wrapped, or nothing.
  std::string warning() const;

 private:
  struct Unmap {
    size_t bytes;
    void operator()(Shared* shared) const;
  };

  std::string library_;
  Descriptor library_file_;
  Descriptor file_;
  std::unique_ptr<Shared, Unmap> shared_;
  uint64_t trace_capacity_;
};

}  // namespace gpufuzz::preload
