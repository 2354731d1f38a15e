#pragma once

#include <array>
#include <cstdint>

#include "program/names.h"

namespace gpufuzz {

/// The ways in which a runtime can fail.
enum class Kind : uint8_t { Mismatch, Crash, Hang, Error, Oom, Leak, EarlyFree, Race };
template <>
struct Spelling<Kind> {
  static constexpr std::string_view kWhat = "kind of finding";
  static constexpr auto kNames =
      spelled("mismatch", "crash", "hang", "error", "oom", "leak", "early-free", "race");
};

/// Whether a failure that was seen may be the one that is expected. Under the race checker, a race
/// is reported in place of the damage that it does.
constexpr bool shows_as(Kind seen, Kind expected) {
  return seen == expected ||
         (seen == Kind::Race && (expected == Kind::Mismatch || expected == Kind::EarlyFree));
}

enum class Stress : uint8_t {
  TinyNursery,
  LazyGc,
  Evict,
  EarlyRelease,
  Stall,
  Poison,
  FailAlloc,
  SmallHeap,
};
template <>
struct Spelling<Stress> {
  static constexpr std::string_view kWhat = "stress mode";
  static constexpr auto kNames = spelled("tiny-nursery", "lazy-gc", "evict", "early-release",
                                         "stall", "poison", "fail-alloc", "small-heap");
};
using StressModes = EnumSet<Stress>;

/// How often each stress mode really took effect.
class StressCounts {
 public:
  uint64_t& operator[](Stress mode) { return counts_[static_cast<size_t>(mode)]; }
  uint64_t operator[](Stress mode) const { return counts_[static_cast<size_t>(mode)]; }

 private:
  std::array<uint64_t, Spelling<Stress>::kNames.size()> counts_{};
};

/// How to run a value statement. No hint changes what it computes.
enum class Hint : uint8_t {
  Pinned,      ///< An input is uploaded asynchronously, from pinned memory that is let go at once.
  External,    ///< An input lies in device memory that the runtime borrows from an owner.
  Boxed,       ///< The kernel of an op allocates on the device's heap.
  Fused,       ///< The runtime's compiler may fuse an op with those around it.
  InPlace,     ///< An op writes into its first operand, or into a copy if that is still needed.
  Donated,     ///< The compiled function that reads an input may take over its memory.
  Captured,    ///< An op is recorded into a CUDA graph with those around it, and replayed.
  Transposed,  ///< An input lies in memory with its first two axes swapped.
  ChannelsLast,  ///< An input lies in memory with its second axis last.
  Strided,       ///< An input is every second element of a larger array.
  Offset,        ///< An input starts one element into a larger array.
  Host,          ///< A scalar input stays a number on the host.
  Implicit,      ///< The readers of a fill, a broadcast or a cast leave that step to the runtime.
  Dynamic,   ///< An op is compiled for any sizes and host scalars, and first called with others.
  Repeated,  ///< The compiled function of an op is called again, while its results are kept.
};
template <>
struct Spelling<Hint> {
  static constexpr std::string_view kWhat = "hint";
  static constexpr auto kNames = spelled(
      "pinned", "external", "boxed", "fused", "inplace", "donated", "captured", "transposed",
      "channels-last", "strided", "offset", "host", "implicit", "dynamic", "repeated");
};
using Hints = EnumSet<Hint>;
constexpr Hints kLayoutHints{Hint::Transposed, Hint::ChannelsLast, Hint::Strided, Hint::Offset};
/// How a program is written for a runtime with strided arrays and a host language.
constexpr Hints kCallingHints =
    kLayoutHints | Hints{Hint::Host, Hint::Implicit, Hint::Dynamic, Hint::Repeated};
constexpr Hints kInputHints =
    kLayoutHints | Hints{Hint::Pinned, Hint::External, Hint::Donated, Hint::Host};
constexpr Hints kOpHints{Hint::Boxed,    Hint::Fused,   Hint::InPlace, Hint::Captured,
                         Hint::Implicit, Hint::Dynamic, Hint::Repeated};

/// What poisoned memory is filled with.
enum class Marker : uint8_t { Finite, Nan };
template <>
struct Spelling<Marker> {
  static constexpr std::string_view kWhat = "poison marker";
  static constexpr auto kNames = spelled("finite", "nan");
};
constexpr uint8_t marker_byte(Marker marker) { return marker == Marker::Nan ? 0xff : 0x5a; }

}  // namespace gpufuzz
