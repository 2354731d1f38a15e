#pragma once

// Work that is captured into a graph does not run, and anything added to it would be replayed for
// ever, so the library keeps out.

#include "backends/preload/library/driver.h"

namespace gpufuzz::preload {

/// Whether any stream of the process is being captured. It cannot become true under the lock.
bool any_capture();

bool is_captured(Stream stream);

Result begin_capture(Stream stream, const Call& call);
Result end_capture(Stream stream, const Call& call);

/// For a stream that is about to be destroyed.
void forget_capture(Stream stream);

}  // namespace gpufuzz::preload
