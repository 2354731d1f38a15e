#pragma once

#include <variant>

#include "harness/triage/known/signature.h"

// Taking a known bug out of a program, and as little else as possible.
namespace gpufuzz {

struct Eviction {
  bool spares_unread = false;  ///< An array may still be evicted if nothing reads it afterwards.
  bool operator==(const Eviction&) const = default;
};

/// One thing that a bug needs: a kind of statement, a kind of stress, or that arrays are evicted.
using Part = std::variant<Pattern, Feature, Eviction>;

/// A program without any one of these does not have the bug. The amplifiers are among them only if
/// the signature has nothing else.
std::vector<Part> parts_of(const Signature& signature);

/// A validated program without the part. A statement loses the hint, call or stream that the
/// pattern asks for. If it still matches, an input with its reference values takes its place.
/// Nothing if no valid program is left.
std::optional<Program> repaired(Program program, const Part& part, const Capabilities& backend);

/// The program without the stress that would make its failure another bug than the signature's.
/// That is streams, which bring the runtime's ordering into play. Other stress does not count,
/// since it is often just another way to a collection or to a block's reuse. A
/// signature that is specific tolerates all stress, and one of amplifiers alone tolerates none.
Program without_foreign_stress(Program program, const Signature& signature);

}  // namespace gpufuzz
