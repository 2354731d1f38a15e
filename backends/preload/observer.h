#pragma once

// The one interface between the preloaded library and the race checker, which it loads on request.

#include "backends/preload/library/driver.h"
#include "backends/preload/library/work.h"
#include "backends/preload/shared.h"

namespace gpufuzz::preload {

/// Is told what a program asks of the driver. A function that takes a `call` has to make it, and
/// to return its result. This class itself does no more. No stream here is null: see
/// explicit_stream().
class Observer {
 public:
  /// Comes before a stream's first work, and before any stall of that.
  virtual void prepare(Context /*context*/) {}
  /// `launch` counts on its stream. Captured work does not get here.
  virtual Result run(const Work& /*work*/, uint64_t /*launch*/, const Call& call) { return call(); }

  virtual Result record(Event /*event*/, Stream /*stream*/, const Call& call) { return call(); }
  virtual Result wait(Stream /*stream*/, Event /*event*/, const Call& call) { return call(); }
  virtual Result record_context(Event /*event*/, Context /*context*/, const Call& call) {
    return call();
  }
  virtual Result wait_in_context(Context /*context*/, Event /*event*/, const Call& call) {
    return call();
  }
  virtual Result operate_on_values(Stream /*stream*/, const ValueOperation* /*operations*/,
                                   size_t /*count*/, const Call& call) {
    return call();
  }

  /// These may replace `function` and `data`, which `call` reads.
  virtual Result queue_function(Stream /*stream*/, HostFunction& /*function*/, void*& /*data*/,
                                const Call& call) {
    return call();
  }
  virtual Result queue_callback(Stream /*stream*/, StreamCallback& /*function*/, void*& /*data*/,
                                const Call& call) {
    return call();
  }

  /// For calls that succeed only if the work has finished, whether or not they wait for that.
  virtual Result await_stream(Stream /*stream*/, const Call& call) { return call(); }
  virtual Result await_events(Event /*one*/, Event /*other*/, const Call& call) { return call(); }
  virtual Result await_context(Context /*context*/, const Call& call) { return call(); }

  virtual Result instantiate(GraphExec* /*made*/, Graph /*graph*/, const Call& call) {
    return call();
  }
  virtual Result destroy_graph(GraphExec /*graph*/, const Call& call) { return call(); }
  virtual Result destroy_event(Event /*event*/, const Call& call) { return call(); }
  virtual Result destroy_stream(Stream /*stream*/, const Call& call) { return call(); }

  /// Here the stream is null unless the call is ordered on one.
  virtual void allocated(const char* /*call_name*/, Address /*address*/, size_t /*bytes*/,
                         Stream /*stream*/) {}
  /// For a free that does not wait for the device.
  virtual void freeing(Address /*address*/, size_t /*bytes*/, Stream /*stream*/) {}

  virtual Result allocate_pinned(const char* /*call_name*/, void** /*address*/, size_t /*bytes*/,
                                 const Call& call) {
    return call();
  }
  virtual Result register_pinned(const char* /*call_name*/, void* /*address*/, size_t /*bytes*/,
                                 unsigned /*flags*/, const Call& call) {
    return call();
  }
  virtual Result free_pinned(void* /*address*/, const Call& call) { return call(); }

  /// Reports on all work that has finished, before it returns.
  virtual void catch_up() {}
  /// The process is about to end.
  virtual void finish() {}
  /// The context has ended.
  virtual void forget(Context /*context*/) {}

 protected:
  ~Observer() = default;
};

struct StreamFacts {
  uint64_t key = 0;  ///< See stream_key().
  Context context = nullptr;
  bool blocking = false;
  bool captured = false;  ///< The other members then say nothing.
  int64_t number = -1;    ///< Negative until its first launch.
};

/// What the preloaded library does for an Observer. None of it is observed.
struct Services {
  Shared* shared;
  const Driver* driver;
  StreamFacts (*facts_of)(Stream);
  Place (*place_of)(Address);
  Result (*in_context)(Context, const Call&);  ///< Makes the call as OwnCalls describes.
  void (*trace)(Record);
  void (*trace_with_name)(Record, const char*);
  void (*report_failure)(const char* what, Result cause);
  void (*report_trouble)(const char* what, const char* cause);
};

/// The race checker exports this. It returns null once it has reported why it cannot work.
using MakeObserver = Observer*(const Services*, const char* sanitizer_library);
constexpr const char* kMakeObserver = "gpufuzz_make_race_checker";

}  // namespace gpufuzz::preload
