#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <functional>
#include <utility>

#include "backends/builtin/device.h"
#include "backends/kernels/work_item.h"
#include "program/random.h"

namespace gpufuzz::builtin {
namespace {

/// About what one call into the driver costs the host.
constexpr Duration kCallTime{5};

/// A GPU in simulated time. Work runs as soon as it legally can, so that whatever is not stalled
/// overtakes whatever is. Where several orders are legal, a hash of the work itself picks one: a
/// run depends on the case's text alone, and deleting a line does not reshuffle the others.
class SimDevice final : public Device {
 public:
  void describe(Capabilities& declared) const override {
    declared.name = "builtin:sim";
    declared.run_deadline = std::chrono::seconds(1);
    declared.idle_deadline = std::chrono::milliseconds(100);
  }

  std::shared_ptr<uint8_t> reserve(Space /*space*/, uint64_t bytes) override {
    // A page is resident only once it is used. `calloc` touches them all if it reuses heap memory.
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      throw OutOfMemory("the host is out of memory");
    }
    return {static_cast<uint8_t*>(memory), [bytes](uint8_t* start) { munmap(start, bytes); }};
  }

  void launch(int stream, const Kernel& kernel, const Extents& /*extents*/) override {
    const uint64_t hash = mix_seeds(kernel.items, static_cast<uint64_t>(kernel.routine));
    submit(stream, hash, [kernel, backwards = hash % 2 == 1] {
      with_storage(kernel.element, [&]<class T>(T) {
        for (int64_t i = 0; i < kernel.items; ++i) {
          kernels::run_item<T>(kernel, backwards ? kernel.items - 1 - i : i);
        }
      });
    });
  }

  void copy(int stream, void* to, const void* from, uint64_t bytes) override {
    submit(stream, bytes, [=] { std::memmove(to, from, bytes); });
  }

  void set(int stream, void* to, uint8_t byte, uint64_t bytes) override {
    submit(stream, bytes, [=] { std::memset(to, byte, bytes); });
  }

  Event record(int stream) override { return {stream, streams_[stream].submitted}; }

  void wait(int stream, Event event) override {
    if (!done(event)) {
      enqueue(stream, {.after = event});
    }
  }

  bool done(Event event) override { return streams_[event.stream].completed >= event.number; }

  void await(Event event) override {
    while (!done(event)) {
      // Only a stall can be in the way, so time jumps to the end of the first.
      Duration next = Duration::max();
      for (const Stream& stream : streams_) {
        if (!stream.queue.empty() && stream.held_until > now_) {
          next = std::min(next, stream.held_until);
        }
      }
      now_ = next;
      advance();
    }
  }

  void finish() override {
    for (int stream = 0; stream < kStreamCount; ++stream) {
      await(record(stream));
    }
  }

  void stall(const Stall& stall) override { armed_.push_back(stall); }

  uint64_t end_run() override {
    armed_.clear();
    return std::exchange(stalls_, 0);
  }

 private:
  struct Work {
    std::function<void()> run;
    Event after;
    Duration hold{};
    uint64_t priority = 0;
  };

  struct Stream {
    std::deque<Work> queue;
    uint64_t submitted = 0;
    uint64_t completed = 0;
    Duration held_until{};
  };

  void submit(int stream, uint64_t hash, std::function<void()> run) {
    std::erase_if(armed_, [&](const Stall& stall) {
      if (stall.launch == 0) {
        ++stalls_;
        enqueue(stream, {.hold = stall.length});
      }
      return stall.launch == 0;
    });
    for (Stall& stall : armed_) {
      --stall.launch;
    }
    enqueue(stream, {.run = std::move(run), .priority = mix_seeds(hash, stream)});
    now_ += kCallTime;
    advance();
  }

  void enqueue(int stream, Work work) {
    streams_[stream].queue.push_back(std::move(work));
    ++streams_[stream].submitted;
    advance();
  }

  Stream* next_to_run() {
    Stream* next = nullptr;
    for (Stream& stream : streams_) {
      if (!stream.queue.empty() && stream.held_until <= now_ && done(stream.queue.front().after) &&
          (next == nullptr || stream.queue.front().priority < next->queue.front().priority)) {
        next = &stream;
      }
    }
    return next;
  }

  void advance() {
    while (Stream* stream = next_to_run()) {
      Work& work = stream->queue.front();
      if (work.hold > Duration::zero()) {
        stream->held_until = now_ + std::exchange(work.hold, {});
        continue;
      }
      if (work.run) {
        work.run();
      }
      stream->queue.pop_front();
      ++stream->completed;
    }
  }

  std::array<Stream, kStreamCount> streams_;
  std::vector<Stall> armed_;
  Duration now_{};
  uint64_t stalls_ = 0;
};

}  // namespace

std::unique_ptr<Device> make_sim_device() { return std::make_unique<SimDevice>(); }

}  // namespace gpufuzz::builtin
