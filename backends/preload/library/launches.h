#pragma once

// Decides which launches are held.

#include "backends/preload/library/driver.h"
#include "backends/preload/library/work.h"

namespace gpufuzz::preload {

/// Makes the call that queues `work`, behind a hold if one is due.
Result queue_work(const Work& work, const Call& call);

/// What gpufuzz_stall does.
void request_stall(uint32_t launch, uint32_t microseconds);

/// What gpufuzz_end_stalls does.
uint64_t end_requested_stalls();

/// Numbers streams and their launches from the start again. The lock must be held.
void restart_numbering();

/// What gpufuzz_launches returns.
uint64_t launches_so_far();

}  // namespace gpufuzz::preload
