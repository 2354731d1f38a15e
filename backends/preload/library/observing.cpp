#include "backends/preload/library/observing.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "backends/preload/library/captures.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/trace.h"

namespace gpufuzz::preload {
namespace {

class IdleObserver final : public Observer {};

constinit IdleObserver idle_observer;
constinit std::atomic<Observer*> current_observer{&idle_observer};
constinit std::atomic<const char*> checker_to_load{nullptr};
constinit const char* sanitizer_to_load = nullptr;
constinit Services services{};

StreamFacts facts_of(Stream stream) {
  if (is_captured(stream)) {
    return {.captured = true};
  }
  const Lock lock;
  const StreamState& state = use_stream(stream);
  return {stream_key(stream), state.context, state.blocking, false,
          state.launches > 0 ? static_cast<int64_t>(state.number) : -1};
}

Result in_context(Context context, const Call& call) {
  const OwnCalls own_calls(context);
  return call();
}

void load_checker(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* make = library != nullptr ? system_dlsym()(library, kMakeObserver) : nullptr;
  if (make == nullptr) {
    report_failure("the race checker did not load", dlerror());
    return;
  }
  services = {&shared(),       &driver,         facts_of,       place_of,      in_context,
              append_to_trace, append_to_trace, report_failure, report_failure};
  if (Observer* checker = reinterpret_cast<MakeObserver*>(make)(&services, sanitizer_to_load)) {
    current_observer = checker;
    // A child cannot use its parent's contexts, and has none of the checker's threads.
    pthread_atfork(nullptr, nullptr, [] { current_observer = &idle_observer; });
  }
}

// A constructor, because the program may clear its environment before it first uses CUDA.
[[gnu::constructor]] void read_request_for_checker() {
  request_checker(std::getenv(kCheckerVariable), std::getenv(kSanitizerVariable));
}

}  // namespace

void request_checker(const char* path, const char* sanitizer) {
  if (path != nullptr && *path != 0 && sanitizer != nullptr) {
    sanitizer_to_load = strdup(sanitizer);
    checker_to_load = strdup(path);
  }
}

void load_observer() {
  // Loading may call the driver, and so come back here.
  static constinit thread_local bool is_loading = false;
  if (checker_to_load.load(std::memory_order_relaxed) != nullptr && !is_loading) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    is_loading = true;
    pthread_once(&once, [] {
      load_checker(checker_to_load);
      shared().checker_missing = current_observer == &idle_observer;
      checker_to_load = nullptr;
    });
    is_loading = false;
  }
}

Observer& observer() { return *current_observer.load(std::memory_order_acquire); }

}  // namespace gpufuzz::preload
