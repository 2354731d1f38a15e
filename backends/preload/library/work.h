#pragma once

#include "backends/preload/library/driver_types.h"

namespace gpufuzz::preload {

/// A kernel, graph, copy or memset that the program is about to queue.
struct Work {
  const char* call_name = nullptr;
  Stream stream = nullptr;

  Function kernel = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;

  Address destination = 0;  ///< Of a copy or memset; 0 for a CUDA array. So is `source`.
  Address source = 0;
  size_t bytes = 0;
  bool synchronous = false;  ///< A copy without "Async" in its name.
};

/// Whether the call that queues it returns only when its stream has caught up.
bool blocks_host(const Work& work);

/// The kernel's mangled name where the driver gives it, otherwise the name of the call.
const char* name_of(const Work& work);

/// Loading a kernel on its first launch can wait for the device, and so for a hold before it.
void load_kernel(const Work& work);

/// Calls `visit` with every word of the work that may be a device address.
void for_each_address(const Work& work, void (*visit)(Address, const Work&));

}  // namespace gpufuzz::preload
