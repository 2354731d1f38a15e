#pragma once

// This process's link to the harness, and the one lock around all of the library's tables.

#include "backends/preload/library/driver.h"
#include "backends/preload/shared.h"

namespace gpufuzz::preload {

/// The harness's memory or, without a harness, a private copy that asks for nothing.
Shared& shared();

bool is_steered();

/// Puts a process that was started without a harness under one. False if that fails.
bool attach_to(const char* control);

/// Called by every wrapper before it does anything else.
void note_driver_use();

/// From 0, in the order in which the processes of a run first used the driver.
uint32_t process_number();

/// Null if there are too many processes.
Account* own_account();

/// Tells the harness that the library cannot do its work, unless the cause is that the program
/// has broken or closed its context.
void report_failure(const char* what, Result cause);

/// The same for a cause that is not the driver's.
void report_failure(const char* what, const char* cause);

/// Tells the harness that the program has asked for a function which is too new to be wrapped.
void report_unwrapped(const char* name);

uint64_t now_in_nanoseconds();

/// Never held across a call that waits for the device or takes the loader's lock.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();
};

}  // namespace gpufuzz::preload
