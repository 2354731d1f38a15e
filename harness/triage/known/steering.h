#pragma once

#include "harness/triage/known/matching.h"

namespace gpufuzz {

/// Keeps a campaign's cases clear of the corpus's bugs, so that its time goes on searching. Any
/// thread may use it.
class Steering {
 public:
  Steering(std::vector<Bug> bugs, const Capabilities& backend, uint64_t seed)
      : bugs_(std::move(bugs)), backend_(backend), seed_(seed) {}

  /// Repairs case `index` for each bug whose signature it has, and returns the ids of those bugs.
  /// A few cases are left alone, since a signature may cover more than its bug. Which those are,
  /// and which part of a signature is taken out, depends only on the seed and the index.
  std::vector<std::string> steer(Program& program, uint64_t index) const;

 private:
  std::vector<Bug> bugs_;
  const Capabilities& backend_;
  uint64_t seed_;
};

}  // namespace gpufuzz
