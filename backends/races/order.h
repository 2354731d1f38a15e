#pragma once

// CUDA's rules for which work is certain to finish before which. There is no CUDA in here: threads,
// streams, events and contexts are any numbers that tell them apart.

#include <map>
#include <memory>
#include <unordered_map>

#include "backends/races/clock.h"

namespace gpufuzz::races {

using Id = uint64_t;

struct StreamName {
  /// A per-thread default stream is a blocking one.
  enum class Kind : uint8_t { Legacy, Blocking, NonBlocking };

  Id id = 0;
  Id context = 0;
  Kind kind = Kind::NonBlocking;
};

/// The place of one piece of work in the order.
struct Moment {
  Stamp stamp;
  /// Itself, and what streams, events and its own thread's waits put before it.
  Clock after;
  /// What any host thread had seen finish. Threads can tell each other in ways that nobody sees,
  /// so only work that neither clock covers is certainly unordered.
  std::shared_ptr<const Clock> seen_by_host;
};

class Order {
 public:
  /// Everything that work which `thread` queued on `stream` now would come after.
  Clock tail(Id thread, const StreamName& stream);
  /// Everything that is queued in a context.
  Clock tail(Id context) const;

  /// Makes later work on a stream, or in a whole context, come after `clock`.
  void append(const StreamName& stream, const Clock& clock);
  void append(Id context, const Clock& clock);

  /// New work that comes after `clock`, and is on no stream yet.
  Moment place(Clock clock);
  /// What a host thread does now. It comes before all work that is queued later.
  Moment place_on_host(Id thread);

  /// The clock of an event. It is empty until the event is recorded.
  Clock& event(Id id) { return events_[id]; }
  void forget_event(Id id) { events_.erase(id); }
  /// Its work goes on, and the context still waits for it.
  void forget_stream(Id id);

  /// The thread has learnt that all of `clock` has finished.
  void saw(Id thread, const Clock& clock);
  const Clock& seen_by_host() const { return *seen_by_host_; }

  /// Puts `earlier` before `stamp` and all that is already ordered after it.
  void put_before(Stamp stamp, const Clock& earlier);

 private:
  struct ContextClocks {
    Clock all;
    Clock floor;     ///< What every stream waits for.
    Clock legacy;    ///< What the blocking streams wait for.
    Clock blocking;  ///< What the legacy stream waits for.
  };

  Clock& thread_clock(Id thread);
  uint32_t lane_for(const Clock& clock);

  std::unordered_map<Id, Clock> streams_;
  std::unordered_map<Id, Clock> events_;
  std::unordered_map<Id, Clock> threads_;
  std::map<Id, ContextClocks> contexts_;
  std::vector<uint64_t> lane_times_;
  std::shared_ptr<const Clock> seen_by_host_ = std::make_shared<const Clock>();
};

}  // namespace gpufuzz::races
