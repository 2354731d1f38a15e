#pragma once

// Loads the race checker into the process, if the harness asks for that.

#include "backends/preload/observer.h"

namespace gpufuzz::preload {

/// Names the checker and NVIDIA's library for load_observer(). Null asks for none.
void request_checker(const char* path, const char* sanitizer);

/// Called by every wrapper. The checker has to be there before the driver is initialised, and a
/// process that never uses CUDA goes without.
void load_observer();

/// One that does nothing, unless the checker is loaded.
Observer& observer();

}  // namespace gpufuzz::preload
