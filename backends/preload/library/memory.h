#pragma once

// Follows device memory through the driver's three ways to allocate it.

#include "backends/preload/library/driver.h"
#include "backends/preload/library/work.h"

namespace gpufuzz::preload {

/// Plain allocation or, with a `stream`, allocation from a pool.
Result allocate(const char* call_name, Address* address, size_t bytes, Stream stream,
                const Call& call);
Result allocate_pitched(const char* call_name, Address* address, const size_t* pitch, size_t width,
                        size_t height, const Call& call);
Result free_block(Address address, Stream stream, const Call& call);

/// A pool may hold host or managed memory, which is not followed.
Result note_pool(const Pool* pool, const Location* location, int type, const Call& call);
Result forget_pool(Pool pool, const Call& call);
bool is_device_pool(Pool pool);

/// Virtual memory, which lives until its handle is released and its last mapping is gone.
Result create_memory(const char* call_name, MemoryHandle* handle, size_t bytes,
                     const AllocationProperties* properties, const Call& call);
Result retain_memory(MemoryHandle* handle, const Call& call);
Result release_memory(MemoryHandle handle, const Call& call);
Result share_memory(MemoryHandle handle, const Call& call);
Result map_memory(Address address, size_t bytes, MemoryHandle handle, const Call& call);
Result unmap_memory(Address address, size_t bytes, const Call& call);
Result set_access(Address address, size_t bytes, const Access* access, size_t count,
                  const Call& call);

/// Traces `work` as the first user of the blocks that it is the first to be given.
void note_first_uses(const Work& work);

void forget_memory_of(Context context);

}  // namespace gpufuzz::preload
