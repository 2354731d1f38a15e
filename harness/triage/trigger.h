#pragma once

#include <set>
#include <string>

#include "program/capabilities.h"

namespace gpufuzz {

/// A kind of stress or hint that a program can have or lack as a whole. Where several would do
/// for a failure, the later ones are kept, so that one bug ends with one set of them.
enum class Feature : uint8_t {
  Discards,  ///< Ops that no output needs, which a lazy backend runs apart from the rest.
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
      spelled("discarded results", "captured", "via", "inplace", "donated", "fused", "fail-alloc",
              "small-heap", "boxed", "external", "pinned", "lazy-gc", "tiny-nursery", "evict",
              "early-release", "streams", "stall", "poison");
};
using Features = EnumSet<Feature>;

/// These choose how a program is written for the runtime. All the others are stress.
constexpr Features kSpellings{Feature::Discards, Feature::Captured, Feature::Calls,
                              Feature::InPlace,  Feature::Donated,  Feature::Fused};

Program without(Program program, Features features);
Features features_of(const Program& program, bool lazy = false);

/// Ops that a runtime can do by changing strides. The reducer turns the others into `reverse`
/// where it can, so that one stands for them all in a trigger.
constexpr Ops kStrideOps{Op::Reverse, Op::Transpose, Op::Slice, Op::Broadcast};

/// What a reduced program needs in order to fail. Names, sizes and seeds are no part of it.
struct Trigger {
  Features features;
  Ops ops;                      ///< Those that the reducer could not replace by a plain one.
  bool empty = false;           ///< An op reads or writes an empty array.
  std::set<std::string> calls;  ///< Such as "input via=set".
  bool huge = false;

  /// Whether ops or calls tell the bug from others, and not stress alone.
  bool is_specific() const { return !ops.empty() || !calls.empty(); }
  bool operator==(const Trigger&) const = default;
};

Trigger trigger_of(const Program& reduced, bool lazy = false);

/// Whether a validated program has the ops and the calls of the trigger.
bool could_trigger(const Program& program, const Trigger& trigger);

/// A validated program without each part of the trigger in turn: without each of its features, and
/// with each of its ops replaced by its values.
std::vector<Program> without_parts(const Program& program, const Trigger& trigger,
                                   const Accuracy& accuracy);

/// "mismatch-3fa9c1d2".
std::string finding_id(Kind kind, std::string_view key);
std::string finding_id(const std::string& backend, Kind kind, const Trigger& trigger);

}  // namespace gpufuzz
