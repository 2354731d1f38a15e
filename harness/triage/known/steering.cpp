#include "harness/triage/known/steering.h"

#include <algorithm>

#include "harness/triage/known/repair.h"
#include "program/random.h"

namespace gpufuzz {
namespace {

/// One case in this many is left alone. Fewer are where each failure costs a new worker.
constexpr uint64_t kLeftAlone = 8;
constexpr uint64_t kLeftAloneIfCostly = 64;

}  // namespace

std::vector<std::string> Steering::steer(Program& program, uint64_t index) const {
  std::vector<std::string> avoided;
  // The generators draw from the same seed and index, so this takes another sequence.
  Random random(mix_seeds(mix_seeds(seed_, index), UINT64_MAX));
  for (const Bug& bug : bugs_) {
    const Kind kind = bug.signature.symptom.kind;
    const bool left_alone =
        random.below(kind == Kind::Crash || kind == Kind::Hang ? kLeftAloneIfCostly : kLeftAlone) ==
        0;
    const uint64_t choice = random.next();
    if (left_alone || !has_signature(program, bug.signature, backend_.memory)) {
      continue;
    }
    // Another bug may need one of this bug's parts, so cases take turns at which one they lose.
    std::vector<Part> parts = parts_of(bug.signature);
    // Most bugs of eviction lie in bringing an array back, and others are still to be found.
    if (bug.signature.evicts && !bug.signature.stress.has(Feature::Stall)) {
      std::ranges::replace(parts, Part(Eviction()), Part(Eviction{true}));
    }
    auto rest =
        parts.empty() ? std::nullopt : repaired(program, parts[choice % parts.size()], backend_);
    if (rest && *rest != program) {
      program = std::move(*rest);
      avoided.push_back(bug.id);
    }
  }
  return avoided;
}

}  // namespace gpufuzz
