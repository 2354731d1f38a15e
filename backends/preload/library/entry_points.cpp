// The symbols that the library exports. A program reaches the wrappers by linking, by dlsym or by
// cuGetProcAddress, which is what cudart uses whether it is linked statically or not.

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/preload/library/between_tests.h"
#include "backends/preload/library/budget.h"
#include "backends/preload/library/captures.h"
#include "backends/preload/library/holds.h"
#include "backends/preload/library/launches.h"
#include "backends/preload/library/loans.h"
#include "backends/preload/library/memory.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/poison.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/table.h"
#include "backends/preload/library/wrapped_calls.h"

#define GPUFUZZ_EXPORT extern "C" [[gnu::visibility("default")]]

namespace gpufuzz::preload {
namespace {

template <class End, size_t Rank>
Region region_of(const End& end, const size_t (&extents)[Rank]) {
  Region region{end.memory_type == kHostMemory ? key_of(end.host) : end.device, extents[0],
                extents[1]};
  region.pitch = end.trailing[Rank == 2 ? 0 : 1];
  region.address += end.offsets[0] + end.offsets[1] * region.pitch;
  if constexpr (Rank == 3) {
    region.slices = extents[2];
    region.slice_pitch = region.pitch * end.trailing[2];
    region.address += end.offsets[2] * region.slice_pitch;
  }
  region.address = end.memory_type == kArrayMemory ? 0 : region.address;
  return region;
}

/// The wrapper that is running, with short ways to describe its work.
struct Site {
  const char* name;
  bool per_thread;
  const Call& call;

  Stream stream(Stream given) const { return explicit_stream(given, per_thread); }

  Result graph(GraphExec graph, Stream given) const {
    return queue_work({.call_name = name, .stream = stream(given), .graph = graph}, call);
  }

  Result batch(Stream given, Batch copies = {}) const {
    return queue_work({.call_name = name, .stream = stream(given), .batch = copies}, call);
  }

  Result kernel(Function function, Stream given, void** parameters, void** extra) const {
    return queue_work({name, stream(given), function, parameters, extra}, call);
  }

  template <class... Operands>
  Result copy(Operands... operands) const {
    return transfer({.stream = stream(nullptr), .synchronous = true}, operands...);
  }

  template <class... Operands>
  Result copy_on(Stream given, Operands... operands) const {
    return transfer({.stream = stream(given)}, operands...);
  }

  Result transfer(Work work, Address destination, Address source, size_t bytes) const {
    work.destination = {destination, bytes};
    work.source = {source, bytes};
    return queue_named(work);
  }

  Result transfer(Work work, Region filled) const {
    work.destination = filled;
    work.is_memset = true;
    return queue_named(work);
  }

  template <class Pitched>
  Result transfer(Work work, const Pitched* pitched) const {
    if (pitched == nullptr) {
      return call();
    }
    work.destination = region_of(pitched->destination, pitched->extents);
    work.source = region_of(pitched->source, pitched->extents);
    return queue_named(work);
  }

  Result queue_named(Work& work) const {
    work.call_name = name;
    return queue_work(work, call);
  }

  Result value(Stream given, const ValueOperation& operation) const {
    return observer().operate_on_values(stream(given), &operation, 1, call);
  }
};

Result substitute_wrapper(const char* name, void** found, int version, const Call& call);

template <class Signature>
Signature* original(std::atomic<void*>& cache, const char* symbol) {
  if (cache.load(std::memory_order_relaxed) == nullptr) {
    cache = driver_symbol(symbol);
  }
  return reinterpret_cast<Signature*>(cache.load(std::memory_order_relaxed));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUFUZZ_DEFINE(symbol, name, per_thread, parameters, arguments, action) \
  GPUFUZZ_EXPORT Result symbol parameters {                                     \
    static constinit std::atomic<void*> cache{nullptr};                         \
    const auto function = original<Result parameters>(cache, #symbol);          \
    if (function == nullptr) {                                                  \
      return kNotFound;                                                         \
    }                                                                           \
    note_driver_use();                                                          \
    load_observer();                                                            \
    const auto forward = [&] { return function arguments; };                    \
    const Call call(forward);                                                   \
    [[maybe_unused]] const Site site{#name, per_thread, call};                  \
    return action;                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define GPUFUZZ_DEFINE_PLAIN(name, suffix, version, ...) \
  GPUFUZZ_DEFINE(name##suffix, name, false, __VA_ARGS__)
#define GPUFUZZ_DEFINE_TWINS(name, suffix, twin, version, twin_version, ...) \
  GPUFUZZ_DEFINE(name##suffix, name, false, __VA_ARGS__)                     \
  GPUFUZZ_DEFINE(name##suffix##twin, name, true, __VA_ARGS__)

GPUFUZZ_WRAPPED_CALLS(GPUFUZZ_DEFINE_PLAIN, GPUFUZZ_DEFINE_TWINS)

namespace {

struct Wrapper {
  const char* name;
  const char* symbol;
  int version;
  uint64_t flags;
  void* (*address)();
};

#define GPUFUZZ_ROW(symbol, name, version, flags) \
  {#name, #symbol, version, flags, [] { return reinterpret_cast<void*>(&(symbol)); }},
#define GPUFUZZ_ROW_PLAIN(name, suffix, version, ...) \
  GPUFUZZ_ROW(name##suffix, name, version, kLookUpLegacy)
#define GPUFUZZ_ROW_TWINS(name, suffix, twin, version, twin_version, ...) \
  GPUFUZZ_ROW(name##suffix, name, version, kLookUpLegacy)                 \
  GPUFUZZ_ROW(name##suffix##twin, name, twin_version, kLookUpPerThread)

constexpr Wrapper kWrappers[] = {GPUFUZZ_WRAPPED_CALLS(GPUFUZZ_ROW_PLAIN, GPUFUZZ_ROW_TWINS)};

/// The newest driver interface that the wrappers were written for.
constexpr int kWrappedVersion = 13000;

/// Whether a function of this name is likely to queue work, take memory or begin a capture.
bool needs_wrapper(const char* name) {
  constexpr const char* kStarts[] = {"cuLaunch",   "cuGraphLaunch", "cuMemcpy",     "cuMemset",
                                     "cuMemAlloc", "cuMemFree",     "cuStreamBegin"};
  return std::ranges::any_of(kStarts, [&](const char* start) {
    return std::strncmp(name, start, std::strlen(start)) == 0;
  });
}

/// One name stands for several signatures, and a later driver may add more. So a wrapper is handed
/// out only if the driver gives the same function for the version that the wrapper was written for.
Result substitute_wrapper(const char* name, void** found, int version, const Call& call) {
  const Result result = call();
  static constinit std::atomic<void*> cache{nullptr};
  const auto look_up = original<decltype(cuGetProcAddress)>(cache, "cuGetProcAddress");
  if (result != kSuccess || *found == nullptr || look_up == nullptr) {
    return result;
  }
  for (const Wrapper& wrapper : kWrappers) {
    void* known = nullptr;
    if (std::strcmp(wrapper.name, name) == 0 &&
        look_up(name, &known, wrapper.version, wrapper.flags) == kSuccess && known == *found) {
      *found = wrapper.address();
      return result;
    }
  }
  const auto is_as_of_old = [&](uint64_t flags) {
    void* old = nullptr;
    return look_up(name, &old, kWrappedVersion, flags) == kSuccess && old == *found;
  };
  if (version > kWrappedVersion && needs_wrapper(name) && !is_as_of_old(kLookUpLegacy) &&
      !is_as_of_old(kLookUpPerThread)) {
    report_unwrapped(name);
  }
  return result;
}

/// What dlsym returns for a wrapped symbol, or nothing if the C library should answer.
[[gnu::noinline]] std::optional<void*> look_up_wrapped(void* handle, const char* symbol) {
  for (const Wrapper& wrapper : kWrappers) {
    if (std::strcmp(wrapper.symbol, symbol) == 0) {
      void* in_driver = driver_symbol(symbol);
      // A program that probes for the driver must not find a wrapper with nothing behind it.
      if (handle == RTLD_DEFAULT && in_driver == nullptr) {
        return system_dlsym()(RTLD_NEXT, symbol);
      }
      if (in_driver != nullptr && system_dlsym()(handle, symbol) == in_driver) {
        return wrapper.address();
      }
    }
  }
  return std::nullopt;
}

}  // namespace

GPUFUZZ_EXPORT void gpufuzz_stall(uint32_t launch, uint32_t microseconds) {
  request_stall(launch, microseconds);
}

GPUFUZZ_EXPORT void gpufuzz_memory(uint64_t cap, uint32_t marker) {
  Settings& settings = shared().settings;
  settings.cap = cap;
  settings.poison = marker != 0;
  settings.poison_rule.marker = marker;
}

GPUFUZZ_EXPORT uint64_t gpufuzz_end_stalls() { return end_requested_stalls(); }

GPUFUZZ_EXPORT void gpufuzz_count_waits(uint32_t of_every_thread) {
  const Lock lock;
  count_waits(of_every_thread != 0);
}

GPUFUZZ_EXPORT uint64_t gpufuzz_launches() { return launches_so_far(); }

GPUFUZZ_EXPORT uint32_t gpufuzz_attach(const char* control, const char* checker,
                                       const char* sanitizer) {
  return attach_late(control, checker, sanitizer) ? 1 : 0;
}

GPUFUZZ_EXPORT void gpufuzz_settle() { settle(); }

GPUFUZZ_EXPORT void gpufuzz_lend(uint64_t address, uint64_t bytes) { begin_loan(address, bytes); }

GPUFUZZ_EXPORT uint32_t gpufuzz_take_back(uint64_t address) { return end_loan(address) ? 1 : 0; }

}  // namespace gpufuzz::preload

// Python's child processes leave this way, without their exit handlers.
GPUFUZZ_EXPORT void _exit(int status) {
  gpufuzz::preload::observer().finish();
  while (true) {
    syscall(SYS_exit_group, status);
  }
}

GPUFUZZ_EXPORT void* dlsym(void* handle, const char* name) noexcept {
  if (handle != RTLD_NEXT && std::strncmp(name, "cu", 2) == 0) {
    if (const auto found = gpufuzz::preload::look_up_wrapped(handle, name)) {
      return *found;
    }
  }
  // RTLD_NEXT and RTLD_DEFAULT depend on who asks, which the C library reads from the return
  // address. A tail call leaves the caller's in place.
  return gpufuzz::preload::system_dlsym()(handle, name);
}
