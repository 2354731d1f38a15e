#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>

#include "backends/kernels/kernel.h"
#include "backends/races/report.h"
#include "program/capabilities.h"

namespace gpufuzz::builtin {

using kernels::Kernel;

/// A case's streams, and one more that the runtime keeps for its own copies. A context has 8
/// hardware queues, and streams that had to share one would be stalled together.
constexpr int kCaseStreams = 4;
constexpr int kOwnStream = kCaseStreams;
constexpr int kStreamCount = kCaseStreams + 1;

/// A point in a stream. Numbers grow along it, and 0 is before all work.
struct Event {
  int stream = 0;
  uint64_t number = 0;
};

enum class Space : uint8_t { Device, Pinned };

struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The sizes in bytes of the arrays that a kernel's pointers name.
struct Extents {
  uint64_t out = 0;
  std::array<uint64_t, std::extent_v<decltype(Kernel::in)>> in{};
};

/// Streams of queued work. Only `await` and `finish` make the host wait.
class Device {
 public:
  virtual ~Device() = default;

  /// Fills in what depends on the device.
  virtual void describe(Capabilities& declared) const = 0;

  /// Zeroed memory. Throws OutOfMemory.
  virtual std::shared_ptr<uint8_t> reserve(Space space, uint64_t bytes) = 0;

  /// Makes memory of the host's as good as pinned, for good. Returns false if it cannot.
  virtual bool pin(std::span<uint8_t> /*memory*/) { return false; }

  virtual void launch(int stream, const Kernel& kernel, const Extents& extents) = 0;
  virtual void copy(int stream, void* to, const void* from, uint64_t bytes) = 0;
  virtual void set(int stream, void* to, uint8_t byte, uint64_t bytes) = 0;
  /// The host itself copies into pinned memory.
  virtual void stage(void* to, const void* from, uint64_t bytes) { std::memcpy(to, from, bytes); }

  virtual Event record(int stream) = 0;
  /// Makes later work on `stream` wait for the event.
  virtual void wait(int stream, Event event) = 0;
  virtual bool done(Event event) = 0;
  virtual void await(Event event) = 0;
  virtual void finish() = 0;

  virtual void stall(const Stall& stall) = 0;
  /// Forgets the stalls that met no launch, and returns how many took effect.
  virtual uint64_t end_run() = 0;
  /// Those of the run that has just ended, if this device looks for them.
  virtual std::vector<races::Race> take_races() { return {}; }
};

std::unique_ptr<Device> make_sim_device();

/// Throws EnvironmentError if there is no GPU, or this was built without CUDA.
std::unique_ptr<Device> make_cuda_device();

}  // namespace gpufuzz::builtin
