#include "backends/preload/library/memory.h"

#include <utility>

#include "backends/preload/library/budget.h"
#include "backends/preload/library/captures.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/poison.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/table.h"
#include "backends/preload/library/trace.h"

namespace gpufuzz::preload {
namespace {

/// An allocation or, if it has a handle, a mapping of one.
struct Block {
  uint64_t bytes;
  uint64_t allocation;
  MemoryHandle handle;
  Context owner;  ///< Null for memory that outlives contexts.
  bool pooled;
  bool used;
  uint32_t marker;
};

struct VirtualMemory {
  Grant grant;
  uint64_t references;
  bool fresh;  ///< Nothing can have written to it yet.
};

constinit Table<Block> blocks;
constinit Table<VirtualMemory> virtual_memory;
constinit Table<bool> pools_off_the_device;

void drop_reference(MemoryHandle handle) {
  VirtualMemory* memory = virtual_memory.find(handle);
  if (memory != nullptr && --memory->references == 0) {
    return_memory(memory->grant);
    virtual_memory.erase(handle);
  }
}

/// Takes the block out before the driver can hand its address to another thread.
bool take_block(Address address, Block& block) {
  const Lock lock;
  const Block* found = blocks.find(address);
  if (found == nullptr || found->handle != 0) {
    return false;
  }
  block = *found;
  blocks.erase(address);
  return true;
}

bool lets_current_device_write(const Access* access, size_t count) {
  int device = 0;
  return driver.context_device(&device) == kSuccess &&
         std::any_of(access, access + count, [&](const Access& it) {
           return it.location.type == kOnDevice && it.location.id == device &&
                  it.flags == kReadWrite;
         });
}

/// The next mapping in [address, end) whose memory was fresh until now.
bool take_fresh_mapping(Address& address, Address end, uint64_t& bytes) {
  const Lock lock;
  for (auto* row = blocks.from(address); row != blocks.end() && row->key < end; ++row) {
    VirtualMemory* memory = virtual_memory.find(row->value.handle);
    if (memory != nullptr && std::exchange(memory->fresh, false)) {
      address = row->key;
      bytes = std::min(row->value.bytes, end - address);
      return true;
    }
  }
  return false;
}

void note_use(Address address, const Work& work) {
  uint64_t allocation = 0;
  {
    const Lock lock;
    auto* row = blocks.at_or_below(address);
    if (row == nullptr || address - row->key >= row->value.bytes ||
        std::exchange(row->value.used, true)) {
      return;
    }
    allocation = row->value.allocation;
  }
  append_to_trace(
      {.kind = RecordKind::kFirstUse, .index = allocation, .name = trace_text(name_of(work))});
}

void add_block(const char* call_name, Address address, const Grant& grant, Stream stream) {
  const uint32_t marker = poison_device(call_name, address, grant.bytes, stream);
  const bool pooled = stream != nullptr;
  observer().allocated(call_name, address, grant.bytes, stream);
  const Lock lock;
  blocks[address] = {.bytes = grant.bytes,
                     .allocation = grant.number,
                     .owner = pooled ? nullptr : current_context(),
                     .pooled = pooled,
                     .marker = marker};
}

}  // namespace

Result allocate(const char* call_name, Address* address, size_t bytes, Stream stream,
                const Call& call) {
  if (bytes == 0 || (stream != nullptr && is_captured(stream))) {
    return call();
  }
  Grant grant;
  const Result result = request_memory(call_name, bytes, call, grant);
  if (result == kSuccess) {
    add_block(call_name, *address, grant, stream);
  }
  return result;
}

Result allocate_pitched(const char* call_name, Address* address, const size_t* pitch, size_t width,
                        size_t height, const Call& call) {
  Grant grant;
  const Result result = request_memory(call_name, width * height, call, grant);
  if (result == kSuccess) {
    extend_grant(grant, *pitch * height);
    add_block(call_name, *address, grant, nullptr);
  }
  return result;
}

Result free_block(Address address, Stream stream, const Call& call) {
  Block block{};
  if (!take_block(address, block)) {
    return call();
  }
  if (stream != nullptr && block.marker != 0) {
    poison_before_free(address, block.bytes, block.marker, stream);
  }
  if (stream != nullptr || block.pooled) {
    observer().freeing(address, block.bytes, stream);
  }
  // Only a plain free of a plain block waits for the device.
  const Result result =
      stream == nullptr && !block.pooled ? synchronise_context(block.owner, call) : call();
  if (result == kSuccess) {
    return_memory({block.allocation, block.bytes});
  } else {
    const Lock lock;
    blocks[address] = block;
  }
  return result;
}

Result note_pool(const Pool* pool, const Location* location, int type, const Call& call) {
  const Result result = call();
  if (result == kSuccess && (type != kPinnedAllocation || location->type != kOnDevice)) {
    const Lock lock;
    pools_off_the_device[key_of(*pool)] = true;
  }
  return result;
}

Result forget_pool(Pool pool, const Call& call) {
  // The lock keeps another thread from noting a new pool that gets the same handle meanwhile.
  const Lock lock;
  const Result result = call();
  if (result == kSuccess) {
    pools_off_the_device.erase(key_of(pool));
  }
  return result;
}

bool is_device_pool(Pool pool) {
  const Lock lock;
  return pools_off_the_device.find(key_of(pool)) == nullptr;
}

Result create_memory(const char* call_name, MemoryHandle* handle, size_t bytes,
                     const AllocationProperties* properties, const Call& call) {
  if (properties == nullptr || properties->location.type != kOnDevice) {
    return call();
  }
  Grant grant;
  const Result result = request_memory(call_name, bytes, call, grant);
  if (result == kSuccess) {
    const Lock lock;
    virtual_memory[*handle] = {grant, 1, true};
  }
  return result;
}

Result retain_memory(MemoryHandle* handle, const Call& call) {
  const Result result = call();
  const Lock lock;
  if (VirtualMemory* memory = result == kSuccess ? virtual_memory.find(*handle) : nullptr) {
    ++memory->references;
  }
  return result;
}

Result release_memory(MemoryHandle handle, const Call& call) {
  {
    const Lock lock;
    drop_reference(handle);
  }
  return call();
}

Result share_memory(MemoryHandle handle, const Call& call) {
  {
    const Lock lock;
    if (VirtualMemory* memory = virtual_memory.find(handle)) {
      memory->fresh = false;
    }
  }
  return call();
}

Result map_memory(Address address, size_t bytes, MemoryHandle handle, const Call& call) {
  const Result result = call();
  if (result == kSuccess) {
    observer().allocated("cuMemMap", address, bytes, nullptr);
  }
  const Lock lock;
  if (VirtualMemory* memory = result == kSuccess ? virtual_memory.find(handle) : nullptr) {
    ++memory->references;
    blocks[address] = {.bytes = bytes, .allocation = memory->grant.number, .handle = handle};
  }
  return result;
}

Result unmap_memory(Address address, size_t bytes, const Call& call) {
  const Result result = call();
  if (result == kSuccess) {
    const Lock lock;
    blocks.erase_if([&](const auto& row) {
      const bool unmapped = row.key - address < bytes && row.value.handle != 0;
      if (unmapped) {
        drop_reference(row.value.handle);
      }
      return unmapped;
    });
  }
  return result;
}

Result set_access(Address address, size_t bytes, const Access* access, size_t count,
                  const Call& call) {
  const Result result = call();
  if (result == kSuccess) {
    const bool writable = lets_current_device_write(access, count);
    const Address end = address + bytes;
    for (uint64_t length = 0; take_fresh_mapping(address, end, length); address += length) {
      if (writable) {
        poison_device("cuMemCreate", address, length);
      }
    }
  }
  return result;
}

void note_first_uses(const Work& work) { for_each_address(work, note_use); }

void forget_memory_of(Context context) {
  const Lock lock;
  blocks.erase_if([&](const auto& row) {
    if (row.value.owner == context) {
      return_memory({row.value.allocation, row.value.bytes});
    }
    return row.value.owner == context;
  });
}

}  // namespace gpufuzz::preload
