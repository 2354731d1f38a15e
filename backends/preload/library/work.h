#pragma once

#include "backends/preload/library/driver_types.h"

namespace gpufuzz::preload {

/// Bytes in memory: `rows` of `width` each in each of the `slices`.
struct Region {
  Address address = 0;  ///< 0 for a CUDA array, or for nothing.
  size_t width = 0;
  size_t rows = 1;
  size_t pitch = 0;
  size_t slices = 1;
  size_t slice_pitch = 0;

  size_t bytes() const { return width * rows * slices; }
  Address end() const { return address + (slices - 1) * slice_pitch + (rows - 1) * pitch + width; }
};

/// Copies that are queued in one call.
struct Batch {
  const Address* destinations = nullptr;
  const Address* sources = nullptr;
  const size_t* bytes = nullptr;
  size_t count = 0;
};

/// The driver puts an upload up to this size into the stream itself, and so need not wait.
constexpr size_t kLargestInlineUpload = 64 << 10;

enum class Place : uint8_t { kDevice, kPinned, kPageable };
Place place_of(Address address);

/// A kernel, graph, copy or memset that the program is about to queue.
struct Work {
  const char* call_name = nullptr;
  Stream stream = nullptr;

  Function kernel = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;

  GraphExec graph = nullptr;

  Region destination;  ///< Of a copy or memset.
  Region source;
  Batch batch;
  bool is_memset = false;
  bool synchronous = false;  ///< A copy without "Async" in its name.
};

/// Whether the call that queues it returns only when its stream has caught up.
bool blocks_host(const Work& work);

/// Whether it is a copy that goes on using pinned memory after its call has returned.
bool copies_pinned_memory(const Work& work);

/// The kernel's mangled name where the driver gives it, otherwise the name of the call.
const char* name_of(const Work& work);

/// Loading a kernel on its first launch can wait for the device, and so for a hold before it.
void load_kernel(const Work& work);

/// Calls `visit` with every word of the work that may be a device address.
void for_each_address(const Work& work, void (*visit)(Address, const Work&));

}  // namespace gpufuzz::preload
