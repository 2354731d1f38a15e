#pragma once

#include "program/capabilities.h"

namespace gpufuzz {

/// A kind of stress or hint that a program can have or lack as a whole. Where several would do
/// for a failure, the later ones are kept, so that one bug ends with one set of them.
enum class Feature : uint8_t {
  Discards,  ///< Ops that no output needs, which a lazy backend runs apart from the rest.
  Repeated,
  Dynamic,
  Host,
  Implicit,
  Offset,
  Strided,
  ChannelsLast,
  Transposed,
  Captured,
  Calls,
  InPlace,
  Donated,
  Fused,
  FailAlloc,
  SmallHeap,
  Boxed,
  External,
  Pinned,
  LazyGc,
  TinyNursery,
  Evict,
  Release,
  Streams,
  Stall,
  Poison,
};
template <>
struct Spelling<Feature> {
  static constexpr std::string_view kWhat = "feature";
  static constexpr auto kNames =
      spelled("discarded results", "repeated", "dynamic", "host", "implicit", "offset", "strided",
              "channels-last", "transposed", "captured", "via", "inplace", "donated", "fused",
              "fail-alloc", "small-heap", "boxed", "external", "pinned", "lazy-gc", "tiny-nursery",
              "evict", "early-release", "streams", "stall", "poison");
};
using Features = EnumSet<Feature>;

/// The choice of a call, and the hints that say nothing about who owns memory.
constexpr Features kWaysOfWriting{Feature::Repeated,     Feature::Dynamic,    Feature::Host,
                                  Feature::Implicit,     Feature::Offset,     Feature::Strided,
                                  Feature::ChannelsLast, Feature::Transposed, Feature::Captured,
                                  Feature::Calls,        Feature::InPlace,    Feature::Donated,
                                  Feature::Fused};

/// These choose how a program is written for the runtime. All the others are stress.
constexpr Features kSpellings = kWaysOfWriting | Features{Feature::Discards};

/// Those that are a property of single statements: the hints, and the choice of a call.
constexpr Features kOfStatements =
    kWaysOfWriting | Features{Feature::Boxed, Feature::External, Feature::Pinned};

Feature feature_of(Hint hint);

Program without(Program program, Features features);
Features features_of(const Program& program, bool lazy = false);

}  // namespace gpufuzz
