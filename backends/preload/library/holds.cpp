#include "backends/preload/library/holds.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "backends/preload/library/state.h"

namespace gpufuzz::preload {
namespace {

struct Slot {
  Hold hold;
  Context context;
  long thread;
  bool until_blocked;
  uint64_t nanoseconds;
  uint64_t due;  ///< When it would end if the work before it took no time.
  HoldSet behind;
};

constinit std::array<Slot, kMaxHolds> slots{};
/// A released hold keeps its slot until the device has seen the release.
HoldSet occupied = 0;
constinit std::atomic<HoldSet> holding{0};
constexpr long kEveryThread = -1;
long host_thread = 0;  ///< Its waits end the holds of other threads too.
uint32_t last_ticket = 0;
uint64_t first_hold_time = 0;
uint64_t nanoseconds_held = 0;

template <class Predicate>
HoldSet select_holds(HoldSet holds, Predicate wanted) {
  HoldSet chosen = 0;
  for (; holds != 0; holds &= holds - 1) {
    const Slot& slot = slots[std::countr_zero(holds)];
    chosen |= wanted(slot) ? slot.hold.bit() : 0;
  }
  return chosen;
}

}  // namespace

bool any_hold() { return holding.load(std::memory_order_relaxed) != 0; }

HoldSet pending_holds() {
  occupied = select_holds(occupied, [](const Slot& slot) { return slot.hold.is_pending(); });
  return holding &= occupied;
}

Hold reserve_hold(Context context, const Equipment& equipment, Stall stall, HoldSet behind) {
  behind &= pending_holds();
  const int index = std::countr_one(occupied);
  if (index == kMaxHolds) {
    return {};
  }
  const Hold hold{index, ++last_ticket, equipment.signals + index};
  const uint64_t now = now_in_nanoseconds();
  uint64_t start = now;
  for (int other = 0; other < kMaxHolds; ++other) {
    slots[other].behind &= ~hold.bit();
    start = (behind >> other & 1) != 0 ? std::max(start, slots[other].due) : start;
  }
  const uint64_t length = stall.microseconds * uint64_t{1000};
  slots[index] = {hold,           context, syscall(SYS_gettid), stall.until_blocked, length,
                  start + length, behind};
  occupied |= hold.bit();
  holding |= hold.bit();
  first_hold_time = first_hold_time == 0 ? now : first_hold_time;
  nanoseconds_held += length;
  return hold;
}

void abandon_holds(HoldSet holds) {
  occupied &= ~holds;
  holding &= ~holds;
}

HoldSet holds_in(Context context) {
  return select_holds(occupied, [&](const Slot& slot) { return slot.context == context; });
}

HoldSet endable_holds(HoldSet awaited) {
  const long thread = syscall(SYS_gettid);
  const bool is_host = host_thread == thread || host_thread == kEveryThread;
  return select_holds(awaited & pending_holds(), [&](const Slot& slot) {
    // A thread that has ended does not run on either.
    return slot.until_blocked &&
           (is_host || slot.thread == thread || syscall(SYS_tgkill, getpid(), slot.thread, 0) != 0);
  });
}

void count_waits(bool of_every_thread) {
  host_thread = of_every_thread ? kEveryThread : syscall(SYS_gettid);
}

bool release_next(HoldSet holds) {
  const Slot* next = nullptr;
  for (; holds != 0; holds &= holds - 1) {
    const Slot& slot = slots[std::countr_zero(holds)];
    if ((slot.behind & holding) == 0 && (next == nullptr || slot.due < next->due)) {
      next = &slot;
    }
  }
  if (next == nullptr) {
    return false;
  }
  next->hold.signal->release = next->hold.ticket;
  holding &= ~next->hold.bit();
  const uint64_t unspent = next->due - std::min(next->due, now_in_nanoseconds());
  nanoseconds_held -= std::min(unspent, next->nanoseconds);
  return true;
}

void renew_hold_budget() {
  if (pending_holds() == 0) {
    first_hold_time = 0;
    nanoseconds_held = 0;
  }
}

bool holds_are_affordable() {
  constexpr uint64_t kAllowance = 1'000'000'000;
  return nanoseconds_held <= kAllowance + (now_in_nanoseconds() - first_hold_time) / 2;
}

}  // namespace gpufuzz::preload
