#pragma once

// Sees the host touch pinned memory that an unfinished copy uses, by protecting those pages. An
// access to other bytes of such a page is let through, one instruction at a time.

#include "backends/preload/library/work.h"
#include "backends/races/clock.h"
#include "backends/races/report.h"

namespace gpufuzz::races::guards {

/// `on_access` runs in a signal handler, on the thread that made the access. On other processors
/// than x86-64 it is never called.
void start(void (*on_access)(uint64_t address, Use use));

/// No guard is placed or left from here on.
void stop();

/// `owns_pages` says that the block shares its first and last page with pinned memory alone.
void add_block(uint64_t context, uint64_t address, uint64_t bytes, bool owns_pages);
void remove_block(uint64_t address);
void forget_blocks_of(uint64_t context);

/// The copy with this stamp uses the region in that way. Outside the blocks, nothing happens.
void place(const preload::Region& region, Use use, Stamp copy);

void lift_finished(const Clock& finished);

/// While this lives, the thread's accesses are the driver's, and lift a guard in silence.
struct InsideDriver {
  InsideDriver();
  InsideDriver(const InsideDriver&) = delete;
  InsideDriver& operator=(const InsideDriver&) = delete;
  ~InsideDriver();
};

/// For the driver's threads. A fault kills a process if the thread has blocked its signal.
void unblock_signals();

}  // namespace gpufuzz::races::guards
