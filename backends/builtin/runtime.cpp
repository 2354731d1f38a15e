#include "backends/builtin/runtime.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

namespace gpufuzz::builtin {

using kernels::Box;
using kernels::Heap;
namespace {

constexpr uint64_t kUsualNursery = 1 << 20;
constexpr uint64_t kUsualHeap = 256 << 10;
/// Even the laziest collector runs before its garbage fills a small card.
constexpr uint64_t kLaziestNursery = 1 << 30;

bool is_garbage(const Handle& handle) { return handle.use_count() == 1; }

}  // namespace

Runtime::Runtime(Machine& machine, const Settings& settings, StressCounts& counts)
    : machine_(machine), device_(*machine.device), settings_(settings), counts_(counts) {}

void Runtime::begin_statement(std::span<const Handle> operands, int stream) {
  stream_ = stream;
  ++statement_;
  for (const Handle& operand : operands) {
    operand->last_statement = statement_;
  }
  for (const Handle& operand : operands) {
    if (operand->device == nullptr) {
      restore(*operand);
    } else if (operand->written.stream != stream && !has_fault(Fault::MissingWait)) {
      device_.wait(stream, operand->written);
    }
  }
}

Handle Runtime::allocate(uint64_t bytes, Buffer::Owner owner) {
  since_collection_ += block_size(bytes);
  if (since_collection_ > settings_.nursery.value_or(kUsualNursery)) {
    if (settings_.lazy_gc && since_collection_ < kLaziestNursery) {
      ++counts_[Stress::LazyGc];
    } else {
      const uint64_t freed = collect();
      counts_[Stress::TinyNursery] += settings_.nursery && freed > 0 ? 1 : 0;
    }
  }
  uint8_t* block = take_block(bytes, owner);
  buffers_.push_back(std::make_shared<Buffer>(
      Buffer{.bytes = bytes, .owner = owner, .device = block, .last_statement = statement_}));
  return buffers_.back();
}

bool Runtime::fits(uint64_t bytes) const {
  return !settings_.cap || in_use_ + block_size(bytes) <= *settings_.cap;
}

bool Runtime::allocation_fails() {
  const bool fails = std::erase(failures_, 0) > 0;
  for (int64_t& skip : failures_) {
    --skip;
  }
  return fails;
}

uint8_t* Runtime::take_block(uint64_t bytes, Buffer::Owner owner) {
  if (allocation_fails()) {
    // The driver refused. Collect and ask again, after clearing the error that it left behind.
    ++counts_[Stress::FailAlloc];
    collect();
    sticky_error_ = has_fault(Fault::SwallowedOom);
  }
  if (owner == Buffer::Owner::Runtime) {
    make_room(bytes);
    in_use_ += block_size(bytes);
  }
  uint8_t* block = machine_.blocks.take(bytes);
  if (settings_.poison && bytes > 0) {
    device_.set(stream_, block, marker_byte(*settings_.poison), bytes);
    ++counts_[Stress::Poison];
  }
  return block;
}

void Runtime::make_room(uint64_t bytes) {
  if (fits(bytes)) {
    return;
  }
  ++counts_[Stress::Evict];
  if (!has_fault(Fault::LateCollect)) {
    const uint64_t freed = collect();
    counts_[Stress::LazyGc] += settings_.lazy_gc && freed > 0 ? 1 : 0;
    if (!fits(bytes)) {
      for (const Handle& buffer : buffers_) {
        if (is_garbage(buffer)) {
          await_uses(*buffer);
        }
      }
      collect();
    }
  }
  while (!fits(bytes)) {
    Buffer* oldest = nullptr;
    for (const Handle& buffer : buffers_) {
      if (!is_garbage(buffer) && buffer->owner == Buffer::Owner::Runtime &&
          buffer->device != nullptr &&
          buffer->last_statement < (oldest != nullptr ? oldest->last_statement : statement_)) {
        oldest = buffer.get();
      }
    }
    if (oldest == nullptr || has_fault(Fault::NoEviction)) {
      throw OutOfMemory("no room for " + format_size(block_size(bytes)) + " beside the " +
                        format_size(in_use_) + " in use");
    }
    write_back(*oldest);
  }
}

void Runtime::evict(const Handle& array) {
  if (array->owner == Buffer::Owner::Runtime && array->device != nullptr) {
    ++counts_[Stress::Evict];
    write_back(*array);
  }
}

void Runtime::write_back(Buffer& buffer) {
  device_.await(buffer.written);
  if (!has_fault(Fault::EvictInFlight)) {
    await_uses(buffer);
  }
  if (buffer.host == nullptr) {
    buffer.host = take_pinned(buffer.bytes);
    if (buffer.bytes > 0 && !has_fault(Fault::StaleEviction)) {
      device_.copy(kOwnStream, buffer.host, buffer.device, buffer.bytes);
      device_.await(device_.record(kOwnStream));
    }
  }
  give_back(buffer);
}

void Runtime::restore(Buffer& buffer) {
  while (has_fault(Fault::Hang)) {
    // Waits for word of a write-back that finished long ago.
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  buffer.device = take_block(buffer.bytes, buffer.owner);
  if (buffer.bytes > 0) {
    device_.copy(stream_, buffer.device, buffer.host, buffer.bytes);
  }
  buffer.written = note_use(buffer);
}

void Runtime::give_back(Buffer& buffer) {
  machine_.blocks.give_back(std::exchange(buffer.device, nullptr), buffer.bytes);
  in_use_ -= buffer.owner == Buffer::Owner::Runtime ? block_size(buffer.bytes) : 0;
}

bool Runtime::is_idle(const Buffer& buffer) {
  for (int stream = 0; stream < kStreamCount; ++stream) {
    if (!device_.done({stream, buffer.uses[stream]})) {
      return false;
    }
  }
  return true;
}

void Runtime::await_uses(const Buffer& buffer) {
  for (int stream = 0; stream < kStreamCount; ++stream) {
    device_.await({stream, buffer.uses[stream]});
  }
}

Event Runtime::note_use(Buffer& buffer) {
  const Event event = device_.record(stream_);
  buffer.uses[stream_] = event.number;
  return event;
}

uint64_t Runtime::collect() {
  since_collection_ = 0;
  return std::erase_if(buffers_, [&](const Handle& buffer) {
    if (!is_garbage(buffer)) {
      return false;
    }
    const bool external = buffer->owner == Buffer::Owner::External;
    // With these faults an array counts as unused once its kernels are queued, not once they ran.
    const bool hasty =
        external ? has_fault(Fault::ExternalEarlyFree)
                 : buffer->owner == Buffer::Owner::Runtime && has_fault(Fault::EarlyRelease);
    if (!hasty && !is_idle(*buffer)) {
      return false;
    }
    if (external) {
      buffer->deleter();
    } else if (buffer->device != nullptr) {
      give_back(*buffer);
    }
    if (buffer->host != nullptr) {
      staging_.push_back({buffer->host, buffer->bytes, buffer->written});
    }
    return true;
  });
}

uint8_t* Runtime::take_pinned(uint64_t bytes) {
  std::erase_if(staging_, [&](const Staging& staged) {
    const bool copied = device_.done(staged.copied);
    if (copied) {
      machine_.pinned.give_back(staged.memory, staged.bytes);
    }
    return copied;
  });
  return machine_.pinned.take(bytes);
}

Handle Runtime::upload(std::span<const uint8_t> bytes) {
  Handle array = allocate(bytes.size());
  if (!bytes.empty()) {
    device_.copy(stream_, array->device, bytes.data(), bytes.size());
  }
  array->written = note_use(*array);
  return array;
}

Handle Runtime::stage_and_upload(std::span<const uint8_t> bytes, bool from_pinned_pool) {
  Handle array = allocate(bytes.size());
  uint8_t* staged = take_pinned(bytes.size());
  if (!bytes.empty()) {
    device_.stage(staged, bytes.data(), bytes.size());
    device_.copy(stream_, array->device, staged, bytes.size());
  }
  array->written = note_use(*array);
  // Any other upload keeps its staging memory until the run is over.
  if (from_pinned_pool) {
    staging_.push_back(
        {staged, bytes.size(), has_fault(Fault::PinnedReuse) ? Event{} : array->written});
  }
  return array;
}

Handle Runtime::adopt(uint8_t* memory, uint64_t bytes, Event written,
                      std::function<void()> deleter) {
  buffers_.push_back(std::make_shared<Buffer>(
      Buffer{bytes, Buffer::Owner::External, memory, nullptr, written, {}, 0, std::move(deleter)}));
  buffers_.back()->uses[written.stream] = written.number;
  return buffers_.back();
}

void Runtime::lend_heap(Kernel& kernel) {
  // Each stream runs one kernel at a time, and a kernel holds one box at a time.
  const uint64_t bytes =
      std::clamp(settings_.heap.value_or(kUsualHeap), sizeof(Box) * kStreamCount, kUsualHeap);
  if (heap_ == nullptr) {
    heap_ = reinterpret_cast<Heap*>(machine_.blocks.take_fresh(sizeof(Heap) + bytes));
    device_.set(stream_, heap_, 0, sizeof(Heap) + bytes);
    heap_zeroed_ = device_.record(stream_);
  }
  device_.wait(stream_, heap_zeroed_);
  kernel.heap = heap_;
  kernel.heap_boxes = static_cast<int64_t>(bytes / sizeof(Box));
  kernel.frees_box = !has_fault(Fault::DeviceHeapLeak);
  counts_[Stress::SmallHeap] += bytes < kUsualHeap ? 1 : 0;
}

void Runtime::launch(Kernel kernel, std::span<const Handle> operands, const Handle& result,
                     bool boxed) {
  if (kernel.items == 0 && has_fault(Fault::Crash)) {
    std::raise(SIGFPE);  // As when the size of an empty grid is divided by.
  }
  kernel.out = result->device;
  Extents extents{result->bytes};
  for (size_t i = 0; i < operands.size(); ++i) {
    kernel.in[i] = operands[i]->device;
    extents.in[i] = operands[i]->bytes;
  }
  if (kernel.items > 0 && !std::exchange(sticky_error_, false)) {
    if (boxed) {
      lend_heap(kernel);
    }
    device_.launch(stream_, kernel, extents);
  }
  result->written = note_use(*result);
  for (const Handle& operand : operands) {
    operand->uses[stream_] = result->written.number;
  }
}

const uint8_t* Runtime::download(const Handle& array, uint8_t* target) {
  begin_statement({&array, 1}, array->written.stream);
  target = target != nullptr ? target : take_pinned(array->bytes);
  if (array->bytes > 0) {
    device_.copy(stream_, target, array->device, array->bytes);
    note_use(*array);
  }
  return target;
}

void Runtime::finish() {
  device_.finish();
  if (heap_ == nullptr) {
    return;
  }
  uint8_t* copy = take_pinned(sizeof(Heap));
  device_.copy(kOwnStream, copy, heap_, sizeof(Heap));
  device_.await(device_.record(kOwnStream));
  std::memcpy(&heap_state_, copy, sizeof(Heap));
  machine_.pinned.give_back(copy, sizeof(Heap));
  if (heap_state_.failures > 0) {
    throw OutOfMemory("a kernel ran out of device heap");
  }
}

}  // namespace gpufuzz::builtin
