#pragma once

#include <string>

#include "program/capabilities.h"

namespace gpufuzz {

/// A kind of stress or hint that a program can have or lack as a whole. Where several would do
/// for a failure, the later ones are kept, so that one bug ends with one set of them.
enum class Feature : uint8_t {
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
      spelled("fused", "fail-alloc", "small-heap", "boxed", "external", "pinned", "lazy-gc",
              "tiny-nursery", "evict", "early-release", "streams", "stall", "poison");
};
using Features = EnumSet<Feature>;

Program without(Program program, Features features);
Features features_of(const Program& program);

/// What a reduced program needs in order to fail. Names, sizes and seeds are no part of it.
struct Trigger {
  Features features;
  Ops ops;             ///< Those that the reducer could not replace by a plain one.
  bool empty = false;  ///< An op reads or writes an empty array.

  bool operator==(const Trigger&) const = default;
};

Trigger trigger_of(const Program& reduced);

/// A validated program without each part of the trigger in turn: without each of its features, and
/// with its ops replaced by their values.
std::vector<Program> without_parts(const Program& program, const Trigger& trigger,
                                   const Accuracy& accuracy);

/// "mismatch-3fa9c1d2".
std::string finding_id(const std::string& backend, Kind kind, const Trigger& trigger);

}  // namespace gpufuzz
