#pragma once

// Follows the work that is given memory which a worker has lent to its runtime.

#include "backends/preload/library/work.h"

namespace gpufuzz::preload {

/// What gpufuzz_lend and gpufuzz_take_back do.
void begin_loan(Address address, uint64_t bytes);
bool end_loan(Address address);

/// To be called once `work` is queued.
void note_use_of_loans(const Work& work);

}  // namespace gpufuzz::preload
