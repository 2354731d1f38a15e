#pragma once

// Where in the program the calling thread is. Every launch asks, so the answers are remembered.

#include "backends/races/task.h"

namespace gpufuzz::races {

/// A new `run` starts afresh, since a worker reuses the memory of the code that it has generated.
std::shared_ptr<const Site> current_site(uint64_t run);

}  // namespace gpufuzz::races
