#pragma once

// Follows which streams and events lie behind which holds, so that a hold can end as soon as the
// host has nothing left to do but wait for it.

#include "backends/preload/library/holds.h"

namespace gpufuzz::preload {

struct StreamState {
  Stream handle = nullptr;
  Context context = nullptr;
  bool blocking = false;  ///< Whether it synchronises with the legacy default stream.
  uint64_t number = 0;
  uint64_t launches = 0;
  HoldSet behind = 0;      ///< What its next work must wait for.
  HoldSet own = 0;         ///< The holds that were queued on it.
  bool published = false;  ///< An event was recorded on it after its last hold.
  bool busy = false;       ///< It may have work that nobody has seen finish.
};

/// The handle that means the same to the driver's plain functions.
inline Stream explicit_stream(Stream stream, bool per_thread) {
  return stream != nullptr
             ? stream
             : reinterpret_cast<Stream>(per_thread ? kPerThreadStream : kLegacyStream);
}

/// Tells apart the default streams of different contexts and threads, which share their handles.
uint64_t stream_key(Stream stream);

/// The state of a stream that is about to be given work. Needs the lock.
StreamState& use_stream(Stream stream);

/// Queues a hold. Its slot is negative if that was not possible.
Hold hold_stream(Stream stream, Context context, Stall stall);

/// Lets all work that is not held finish, and releases the holds before `stream`, one at a time.
void end_holds_before(Stream stream);

// These wrap the driver's calls.
Result record_event(Event event, Stream stream, const Call& call);
Result queue_wait(Stream stream, Event event, const Call& call);
Result wait_for_stream(Stream stream, const Call& call);
Result wait_for_event(Event event, const Call& call);
Result wait_for_context(Context context, const Call& call);
/// The same, for a call that the Observer can take as proof that the context is idle.
Result synchronise_context(Context context, const Call& call);
Result wait_for_every_context(const Call& call);
Result destroy_stream(Stream stream, const Call& call);

void forget_streams_of(Context context);

/// Makes every stream count as unused. The lock must be held.
void forget_launch_counts();

}  // namespace gpufuzz::preload
