#include "backends/preload/library/streams.h"

#include <sched.h>
#include <unistd.h>

#include "backends/preload/library/captures.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

/// An event of ours after the work that a stream had before it fell behind a further hold.
struct Checkpoint {
  Context context;
  Event event;
  HoldSet behind;
  bool open;
};

constinit Table<StreamState> stream_states;
/// Only the events that were recorded behind a hold.
constinit Table<HoldSet> held_events;
constinit std::array<Checkpoint, 2 * kMaxHolds> checkpoints{};

bool is_legacy(Stream stream) { return key_of(stream) == kLegacyStream; }

void inherit_from_default_stream(StreamState& state) {
  for (const auto& [key, other] : stream_states) {
    if (state.blocking && other.blocking && other.context == state.context &&
        (is_legacy(state.handle) || is_legacy(other.handle))) {
      state.behind |= other.behind;
    }
  }
}

void add_checkpoint(StreamState& state) {
  if (!state.busy || any_capture()) {
    return;
  }
  for (Checkpoint& checkpoint : checkpoints) {
    if (checkpoint.context == nullptr) {
      const OwnCalls own_calls(state.context);
      if (driver.create_event(&checkpoint.event, kEventWithoutTiming) != kSuccess) {
        return;
      }
      checkpoint.context = state.context;
    }
    if (!checkpoint.open && checkpoint.context == state.context) {
      checkpoint.open = driver.record_event(checkpoint.event, state.handle) == kSuccess;
      checkpoint.behind = state.behind;
      state.busy = false;
      return;
    }
  }
}

/// Takes a slot's earlier holds out of every set.
void forget_holds(HoldSet holds) {
  for (auto& [key, state] : stream_states) {
    state.behind &= ~holds;
    state.own &= ~holds;
  }
  for (auto& [key, behind] : held_events) {
    behind &= ~holds;
  }
  held_events.erase_if([](const auto& row) { return row.value == 0; });
  for (Checkpoint& checkpoint : checkpoints) {
    checkpoint.behind &= ~holds;
  }
}

/// Whether everything that can run has run.
bool only_held_work_is_left() {
  if (any_capture()) {
    return true;  // A query would invalidate the capture.
  }
  const HoldSet pending = pending_holds();
  for (Checkpoint& checkpoint : checkpoints) {
    if (checkpoint.open && (checkpoint.behind & pending) == 0) {
      if (driver.query_event(checkpoint.event) == kNotReady) {
        return false;
      }
      checkpoint.open = false;
    }
  }
  for (auto& [key, state] : stream_states) {
    // Another thread's or context's default stream cannot be named from here.
    if (state.busy && key == stream_key(state.handle)) {
      inherit_from_default_stream(state);
      if ((state.behind & pending) != 0) {
        continue;
      }
      if (driver.query_stream(state.handle) == kNotReady) {
        return false;
      }
      state.busy = false;
    }
  }
  return true;
}

/// Skips the time that the host would only wait, and keeps the order that it would have seen.
void end_holds(HoldSet awaited) {
  constexpr int kPollsBeforeSleeping = 1000;
  constexpr int kSleepMicroseconds = 50;
  // After a failed kernel no hold reports its end, so the host has a deadline as well.
  const uint64_t give_up = now_in_nanoseconds() + kLongestStallMicroseconds * uint64_t{1000};
  for (int poll = 0; now_in_nanoseconds() < give_up; ++poll) {
    {
      const Lock lock;
      while ((awaited = endable_holds(awaited)) != 0 && only_held_work_is_left() &&
             release_next(awaited)) {
      }
    }
    if (awaited == 0) {
      return;
    }
    poll < kPollsBeforeSleeping ? sched_yield() : usleep(kSleepMicroseconds);
  }
}

}  // namespace

uint64_t stream_key(Stream stream) {
  if (is_legacy(stream)) {
    return key_of(current_context()) | 1;
  }
  if (key_of(stream) == kPerThreadStream) {
    static constinit std::atomic<uint64_t> threads{0};
    static constinit thread_local uint64_t own_thread = 0;
    own_thread = own_thread != 0 ? own_thread : ++threads;
    // A thread and a context do not both fit in a key, so one is scrambled. No handle is odd.
    constexpr uint64_t kScramble = 0x9e3779b97f4a7c15;
    return (own_thread * kScramble + key_of(current_context())) | 1;
  }
  return key_of(stream);
}

StreamState& use_stream(Stream stream) {
  StreamState& state = stream_states[stream_key(stream)];
  if (state.context == nullptr) {
    unsigned flags = 0;
    driver.stream_flags(stream, &flags);
    driver.stream_context(stream, &state.context);
    state.handle = stream;
    state.blocking = (flags & kNonBlocking) == 0;
  }
  if (state.blocking && any_hold()) {
    inherit_from_default_stream(state);
  }
  return state;
}

Hold hold_stream(Stream stream, Context context, Stall stall) {
  const Equipment equipment = equip(context);
  if (equipment.hold_kernel == nullptr) {
    return {};
  }
  const OwnCalls own_calls(context);
  Hold hold;
  {
    const Lock lock;
    StreamState& state = use_stream(stream);
    const HoldSet others = pending_holds();
    hold = reserve_hold(context, equipment, stall, state.behind);
    if (hold.slot < 0) {
      return hold;
    }
    forget_holds(hold.bit());
    if ((others & ~state.behind) != 0) {
      add_checkpoint(state);
    }
    state.behind |= hold.bit();
    state.own |= hold.bit();
    state.published = false;
    state.busy = true;
  }
  const Result result =
      launch_hold(equipment, hold.slot, hold.ticket, stall.microseconds * uint64_t{1000}, stream);
  if (result != kSuccess) {
    report_failure("the stall kernel did not start", result);
    const Lock lock;
    abandon_holds(hold.bit());
    return {};
  }
  return hold;
}

void end_holds_before(Stream stream) {
  if (!any_hold() || is_captured(stream)) {
    return;
  }
  HoldSet awaited = 0;
  {
    const Lock lock;
    awaited = use_stream(stream).behind;
  }
  end_holds(awaited);
}

Result record_event(Event event, Stream stream, const Call& call) {
  if (any_hold() && !is_captured(stream)) {
    const Lock lock;
    StreamState& state = use_stream(stream);
    state.published = true;
    if (const HoldSet behind = state.behind & pending_holds(); behind != 0) {
      held_events[key_of(event)] = behind;
    } else {
      held_events.erase(key_of(event));
    }
  }
  return call();
}

Result queue_wait(Stream stream, Event event, const Call& call) {
  if (any_hold() && !is_captured(stream)) {
    const Lock lock;
    if (const HoldSet* behind = held_events.find(key_of(event))) {
      StreamState& state = use_stream(stream);
      if ((*behind & ~state.behind & pending_holds()) != 0) {
        add_checkpoint(state);
      }
      state.behind |= *behind;
    }
  }
  return call();
}

Result wait_for_stream(Stream stream, const Call& call) {
  end_holds_before(stream);
  return call();
}

Result wait_for_event(Event event, const Call& call) {
  if (any_hold()) {
    HoldSet awaited = 0;
    {
      const Lock lock;
      const HoldSet* behind = held_events.find(key_of(event));
      awaited = behind != nullptr ? *behind : 0;
    }
    end_holds(awaited);
  }
  return call();
}

Result wait_for_context(Context context, const Call& call) {
  if (any_hold()) {
    HoldSet awaited = 0;
    {
      const Lock lock;
      awaited = holds_in(context);
      // Through events, its streams can be behind the holds of other contexts.
      for (const auto& [key, state] : stream_states) {
        awaited |= state.context == context ? state.behind : 0;
      }
    }
    end_holds(awaited);
  }
  return call();
}

Result synchronise_context(Context context, const Call& call) {
  return wait_for_context(context, Call([&] { return observer().await_context(context, call); }));
}

Result wait_for_every_context(const Call& call) {
  if (any_hold()) {
    end_holds(~HoldSet{0});
  }
  return call();
}

Result destroy_stream(Stream stream, const Call& call) {
  {
    const Lock lock;
    if (stream_states.find(key_of(stream)) != nullptr && any_hold()) {
      add_checkpoint(use_stream(stream));  // Its work goes on, but it can no longer be asked.
    }
    stream_states.erase(key_of(stream));
  }
  forget_capture(stream);
  return call();
}

void forget_launch_counts() {
  for (auto& [key, state] : stream_states) {
    state.launches = 0;
  }
}

void forget_streams_of(Context context) {
  const Lock lock;
  abandon_holds(holds_in(context));
  stream_states.erase_if([&](const auto& row) { return row.value.context == context; });
  for (Checkpoint& checkpoint : checkpoints) {
    if (checkpoint.context == context) {
      checkpoint = {};
    }
  }
}

}  // namespace gpufuzz::preload
