#pragma once

#include "program/names.h"

namespace gpufuzz::builtin {

/// Known bugs that can be switched on. Each is one condition, at the place where a real runtime
/// had the bug; docs/backends.md describes them.
enum class Fault : uint8_t {
  EarlyRelease,
  LateCollect,
  NoEviction,
  EvictInFlight,
  StaleEviction,
  ExternalEarlyFree,
  DeviceHeapLeak,
  MissingWait,
  PinnedReuse,
  Uninitialised,
  ScanBoundary,
  SwallowedOom,
  Crash,
  Hang,
};
using Faults = EnumSet<Fault>;

}  // namespace gpufuzz::builtin

template <>
struct gpufuzz::Spelling<gpufuzz::builtin::Fault> {
  static constexpr std::string_view kWhat = "fault";
  static constexpr auto kNames =
      spelled("early-release", "late-collect", "no-eviction", "evict-in-flight", "stale-eviction",
              "external-early-free", "device-heap-leak", "missing-wait", "pinned-reuse",
              "uninitialised", "scan-boundary", "swallowed-oom", "crash", "hang");
};
