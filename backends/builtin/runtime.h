#pragma once

#include <functional>
#include <span>

#include "backends/builtin/block_pool.h"
#include "backends/builtin/faults.h"

namespace gpufuzz::builtin {

/// The memory of one array, as the runtime tracks it.
struct Buffer {
  enum class Owner : uint8_t {
    Runtime,    ///< Counts against the cap, and can be evicted.
    Workspace,  ///< A kernel's scratch, which does neither.
    External,   ///< Borrowed; its deleter hands it back.
  };

  uint64_t bytes = 0;
  Owner owner = Owner::Runtime;
  uint8_t* device = nullptr;  ///< Null while it is evicted.
  uint8_t* host = nullptr;    ///< Its copy, once it has been evicted.
  Event written;
  std::array<uint64_t, kStreamCount> uses{};  ///< The last event that touches it, on each stream.
  uint64_t last_statement = 0;
  std::function<void()> deleter;
};

/// An array is garbage once only the runtime holds its handle.
using Handle = std::shared_ptr<Buffer>;

/// What outlives a run.
struct Machine {
  Machine(std::unique_ptr<Device> owned, Faults switched_on)
      : device(std::move(owned)),
        faults(switched_on),
        blocks(*device, Space::Device),
        pinned(*device, Space::Pinned) {}

  bool is_pinned(std::span<const uint8_t> bytes) const {
    return std::less_equal()(shared.data(), bytes.data()) &&
           std::less()(bytes.data(), shared.data() + shared.size());
  }

  std::unique_ptr<Device> device;
  Faults faults;
  BlockPool blocks;
  BlockPool pinned;
  std::span<const uint8_t> shared;  ///< With the harness, if the device has pinned that.
};

/// A managed array runtime for one run: a garbage collector with a nursery, LRU eviction under a
/// cap, and events that order work between streams. Its methods throw OutOfMemory.
class Runtime {
 public:
  Runtime(Machine& machine, const Settings& settings, StressCounts& counts);

  bool has_fault(Fault fault) const { return machine_.faults.has(fault); }

  /// Starts a statement: its operands are brought to the device and made ready on its stream, and
  /// neither they nor what it allocates can be evicted until the next one starts.
  void begin_statement(std::span<const Handle> operands, int stream);

  Handle allocate(uint64_t bytes, Buffer::Owner owner = Buffer::Owner::Runtime);
  /// From pinned memory that outlasts the run.
  Handle upload(std::span<const uint8_t> bytes);
  Handle stage_and_upload(std::span<const uint8_t> bytes, bool from_pinned_pool);
  Handle adopt(uint8_t* memory, uint64_t bytes, Event written, std::function<void()> deleter);
  void launch(Kernel kernel, std::span<const Handle> operands, const Handle& result, bool boxed);
  /// Pinned memory that will hold the array once the device has finished: `target`, unless null.
  const uint8_t* download(const Handle& array, uint8_t* target);

  /// Frees the garbage that no queued work still uses, and returns how many arrays that was.
  uint64_t collect();
  void evict(const Handle& array);
  void fail_allocation(int64_t skip) { failures_.push_back(skip); }

  /// Waits for the device. Throws if a kernel ran out of heap.
  void finish();
  /// The bytes of device memory that arrays and boxes hold, once the device has finished.
  uint64_t bytes_in_use() const {
    return in_use_ + heap_state_.boxes_in_use * sizeof(kernels::Box);
  }

 private:
  struct Staging {
    uint8_t* memory;
    uint64_t bytes;
    Event copied;
  };

  uint8_t* take_block(uint64_t bytes, Buffer::Owner owner);
  uint8_t* take_pinned(uint64_t bytes);
  void give_back(Buffer& buffer);
  bool fits(uint64_t bytes) const;
  bool allocation_fails();
  void make_room(uint64_t bytes);
  void write_back(Buffer& buffer);
  void restore(Buffer& buffer);
  bool is_idle(const Buffer& buffer);
  void await_uses(const Buffer& buffer);
  Event note_use(Buffer& buffer);
  void lend_heap(Kernel& kernel);

  Machine& machine_;
  Device& device_;
  Settings settings_;
  StressCounts& counts_;
  std::vector<Handle> buffers_;
  std::vector<Staging> staging_;
  std::vector<int64_t> failures_;
  int stream_ = 0;
  uint64_t statement_ = 0;
  uint64_t in_use_ = 0;
  uint64_t since_collection_ = 0;
  bool sticky_error_ = false;
  kernels::Heap* heap_ = nullptr;
  Event heap_zeroed_;
  kernels::Heap heap_state_{};
};

}  // namespace gpufuzz::builtin
