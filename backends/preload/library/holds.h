#pragma once

// The holds that are on the device. Everything here needs the lock, except any_hold().

#include "backends/preload/library/contexts.h"

namespace gpufuzz::preload {

/// A bit for each slot. Sets may name holds that have ended, until their slot is used again.
using HoldSet = uint64_t;

struct Stall {
  uint32_t microseconds = 0;  ///< 0 for none.
  bool until_blocked = false;
};

struct Hold {
  int slot = -1;  ///< Negative if all are taken.
  uint32_t ticket = 0;
  Signal* signal = nullptr;

  HoldSet bit() const { return HoldSet{1} << slot; }
  bool is_pending() const { return signal->done != ticket; }
};

/// False only if nothing is held.
bool any_hold();

/// Those that have neither ended nor been released.
HoldSet pending_holds();

/// Takes a slot for a hold that this thread will queue behind the holds in `behind`.
Hold reserve_hold(Context context, const Equipment& equipment, Stall stall, HoldSet behind);

/// Frees the slots of holds that the device will never finish.
void abandon_holds(HoldSet holds);
HoldSet holds_in(Context context);

/// Those of `awaited` that end when this thread blocks on them. A helper thread that waits while
/// the queuing thread runs on must end nothing.
HoldSet endable_holds(HoldSet awaited);

/// What gpufuzz_count_waits does.
void count_waits(bool of_every_thread);

/// Releases the one of `holds` that would run out first. False if all are behind other holds.
bool release_next(HoldSet holds);

/// Whether holds have so far cost at most a second more than half of the time since the first.
bool holds_are_affordable();

/// Starts that budget afresh, as for a new process.
void renew_hold_budget();

}  // namespace gpufuzz::preload
