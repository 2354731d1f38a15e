#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "backends/builtin/cuda_launch.h"
#include "backends/builtin/device.h"

namespace gpufuzz::builtin {
namespace {

void check(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw OutOfMemory("the GPU itself is out of memory");
  }
  if (status != cudaSuccess) {
    throw EnvironmentError(std::string("CUDA: ") + cudaGetErrorString(status));
  }
}

bool has_passed(cudaEvent_t event) {
  const cudaError_t status = cudaEventQuery(event);
  check(status == cudaErrorNotReady ? cudaSuccess : status);
  return status == cudaSuccess;
}

std::string dotted(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

using OwnedEvent = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;
using OwnedStream = std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)>;

class CudaDevice final : public Device {
 public:
  CudaDevice() {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
      throw EnvironmentError("there is no GPU: no NVIDIA driver is installed");
    }
    check(load_kernels());
    for (int i = 0; i < kStreamCount; ++i) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      streams_.emplace_back(OwnedStream(stream, cudaStreamDestroy));
    }
  }

  void describe(Capabilities& declared) const override {
    cudaDeviceProp properties{};
    int driver = 0;
    size_t total = 0;
    check(cudaGetDeviceProperties(&properties, 0));
    check(cudaDriverGetVersion(&driver));
    check(cudaMemGetInfo(&declared.free_memory, &total));
    declared.name = "builtin:cuda";

    declared.versions["gpu"] = properties.name;
    declared.versions["driver"] = "CUDA " + dotted(driver);
    declared.versions["toolkit"] = dotted(CUDART_VERSION);
    declared.footprint = 768 << 20;  // A context on a large card, and the pools.
    declared.gpu_jobs = 1;
    declared.in_flight = 64;  // The GPU waits between two batches.
    // Other processes take turns on the card, and their stalls can delay this one's work.
    declared.run_deadline = std::chrono::seconds(2);
    declared.idle_deadline =
        std::chrono::milliseconds(600);  // It spins while it waits for the GPU.
    if (arm_stall_ != nullptr) {
      declared.driver_stress = {Stress::Stall};
    } else {
      declared.stress.erase(Stress::Stall);
    }
  }

  std::shared_ptr<uint8_t> reserve(Space space, uint64_t bytes) override {
    void* memory = nullptr;
    check(space == Space::Device ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes));
    std::shared_ptr<uint8_t> owned(static_cast<uint8_t*>(memory),
                                   space == Space::Device ? cudaFree : cudaFreeHost);
    if (space == Space::Pinned) {
      std::memset(memory, 0, bytes);
    } else {
      set(kOwnStream, memory, 0, bytes);
      await(record(kOwnStream));
    }
    return owned;
  }

  bool pin(std::span<uint8_t> memory) override {
    cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterDefault);
    return cudaGetLastError() == cudaSuccess;
  }

  void launch(int stream, const Kernel& kernel, const Extents& /*extents*/) override {
    check(launch_on_gpu(kernel, use(stream)));
  }

  void copy(int stream, void* to, const void* from, uint64_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, use(stream)));
  }

  void set(int stream, void* to, uint8_t byte, uint64_t bytes) override {
    check(cudaMemsetAsync(to, byte, bytes, use(stream)));
  }

  Event record(int stream) override {
    ++streams_[stream].named;
    if (is_precise_) {
      record_tail(stream);
    }
    return {stream, streams_[stream].named};
  }

  void wait(int stream, Event event) override {
    if (cudaEvent_t pending = handle_of(event)) {
      check(cudaStreamWaitEvent(use(stream), pending));
    }
  }

  bool done(Event event) override {
    become_precise();
    if (cudaEvent_t pending = handle_of(event)) {
      if (!has_passed(pending)) {
        return false;
      }
      retire(event);
    }
    return true;
  }

  void await(Event event) override {
    if (cudaEvent_t pending = handle_of(event)) {
      check(cudaEventSynchronize(pending));
      retire(event);
    }
  }

  void finish() override {
    check(cudaDeviceSynchronize());
    for (int i = 0; i < kStreamCount; ++i) {
      retire({i, streams_[i].named});
    }
  }

  void stall(const Stall& stall) override {
    become_precise();
    arm_stall_(static_cast<uint32_t>(stall.launch), static_cast<uint32_t>(stall.length.count()));
  }

  uint64_t end_run() override {
    is_precise_ = false;
    return end_stalls_ != nullptr ? end_stalls_() : 0;
  }

 private:
  struct Stream {
    OwnedStream handle;
    /// Each of these stands for the events up to its number.
    std::deque<std::pair<uint64_t, OwnedEvent>> pending;
    uint64_t named = 0;
    uint64_t retired = 0;  ///< The events up to this number are done.

    explicit Stream(OwnedStream owned) : handle(std::move(owned)) {}
    uint64_t recorded() const { return pending.empty() ? retired : pending.back().first; }
  };

  cudaStream_t use(int stream) const { return streams_[stream].handle.get(); }

  /// Recording costs half as much as a launch, so at first it is put off until an event is needed.
  /// That event then covers later work too, which would blur a stall or a query.
  void become_precise() {
    for (int stream = 0; !is_precise_ && stream < kStreamCount; ++stream) {
      record_tail(stream);
    }
    is_precise_ = true;
  }

  void record_tail(int stream) {
    // Keeps a long loop that never asks about its events from piling them up.
    constexpr size_t kUnaskedEvents = 256;
    Stream& queue = streams_[stream];
    if (queue.recorded() == queue.named) {
      return;
    }
    if (queue.pending.size() > kUnaskedEvents) {
      const auto& [number, event] = queue.pending[kUnaskedEvents / 2];
      if (has_passed(event.get())) {
        retire({stream, number});
      }
    }
    if (spare_.empty()) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
      spare_.emplace_back(event, cudaEventDestroy);
    }
    queue.pending.emplace_back(queue.named, std::move(spare_.back()));
    spare_.pop_back();
    check(cudaEventRecord(queue.pending.back().second.get(), use(stream)));
  }

  /// Null if it is known to be done.
  cudaEvent_t handle_of(Event event) {
    const Stream& queue = streams_[event.stream];
    if (event.number <= queue.retired) {
      return nullptr;
    }
    if (event.number > queue.recorded()) {
      record_tail(event.stream);
    }
    const auto is_earlier = [&](const auto& entry) { return entry.first < event.number; };
    return std::ranges::partition_point(queue.pending, is_earlier)->second.get();
  }

  void retire(Event event) {
    Stream& queue = streams_[event.stream];
    queue.retired = event.number;
    for (; !queue.pending.empty() && queue.pending.front().first <= event.number;
         queue.pending.pop_front()) {
      spare_.push_back(std::move(queue.pending.front().second));
    }
  }

  using ArmStall = void (*)(uint32_t launch, uint32_t microseconds);
  using EndStalls = uint64_t (*)();
  ArmStall arm_stall_ = reinterpret_cast<ArmStall>(dlsym(RTLD_DEFAULT, "gpufuzz_stall"));
  EndStalls end_stalls_ = reinterpret_cast<EndStalls>(dlsym(RTLD_DEFAULT, "gpufuzz_end_stalls"));
  bool is_precise_ = false;  ///< Each event is recorded where it is named.
  std::deque<Stream> streams_;
  std::vector<OwnedEvent> spare_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device() { return std::make_unique<CudaDevice>(); }

}  // namespace gpufuzz::builtin
