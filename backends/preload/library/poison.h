#pragma once

// Fills memory that has no defined content yet, or none any more, if the harness asks for that.

#include "backends/preload/library/driver.h"

namespace gpufuzz::preload {

/// Complete when it returns. With a `stream`, it is queued there instead.
/// Returns the marker, or 0 if it left the block alone.
uint32_t poison_device(const char* call_name, Address address, size_t bytes,
                       Stream stream = nullptr);

/// Queues a marker for a block whose stream-ordered free comes next, as its next owner could.
void poison_before_free(Address address, size_t bytes, uint32_t marker, Stream stream);

/// Wraps an allocation of pinned host memory.
Result allocate_pinned(const char* call_name, void** pointer, size_t bytes, const Call& call);

}  // namespace gpufuzz::preload
