#pragma once

// Accounts for device memory across all processes of a run, and refuses what the harness says.

#include "backends/preload/library/driver.h"

namespace gpufuzz::preload {

/// Device memory that has been granted.
struct Grant {
  uint64_t number = 0;  ///< Of the allocation, from 1.
  uint64_t bytes = 0;
};

/// Makes the call if the plan and the cap allow it, and then fills `grant`.
Result request_memory(const char* call_name, uint64_t bytes, const Call& call, Grant& grant);

/// Adds padding that only the driver could know of, even if that passes the cap.
void extend_grant(Grant& grant, uint64_t bytes);

void return_memory(const Grant& grant);

/// These wrap the calls that tell the size of the card.
Result report_total(size_t* total, const Call& call);
Result report_free_and_total(size_t* free, size_t* total, const Call& call);

}  // namespace gpufuzz::preload
