#pragma once

// What the library keeps in each of the program's contexts.

#include "backends/preload/library/driver.h"
#include "backends/preload/library/hold_kernel.h"

namespace gpufuzz::preload {

/// Holds that can be pending at once in a process: one for each bit of a word.
constexpr int kMaxHolds = 64;

struct Equipment {
  Function hold_kernel = nullptr;  ///< Null if the context could not be equipped.
  Stream own_stream = nullptr;
  Signal* signals = nullptr;  ///< kMaxHolds of them; they outlive the context.
  Address signals_on_device = 0;
};

/// The first call for a context loads the kernel and shrinks the heap. Loading can wait for the
/// device, so that call is made as early as possible.
Equipment equip(Context context);

/// Goes through the contexts that have been equipped, from null to null.
Context context_after(Context previous);

Result launch_hold(const Equipment& equipment, int slot, uint32_t ticket, uint64_t nanoseconds,
                   Stream stream);

/// These wrap calls that may end a context.
Result destroy_context(Context context, const Call& call);
Result release_primary_context(int device, const Call& call);

/// Lowers a request for a device heap to what the harness allows.
size_t allowed_limit(int limit, size_t value);

}  // namespace gpufuzz::preload
