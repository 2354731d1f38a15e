#pragma once

#include "reports/summary.h"

namespace gpufuzz {

/// A result folder, with its paths made relative to the merged one.
struct MergeInput {
  std::string name;  ///< As the user knows it.
  Summary summary;
};

/// Adds up the runs, keeps the best repro of each finding, and lists as problems the runs that are
/// unfinished or broken and the shards that are missing. A shard that is there twice counts once.
/// A canary adds nothing but its outcome.
Summary combine(const std::vector<MergeInput>& inputs);

/// Findings are the same if they have one id on one target.
Changes compare_with(const Summary& previous, const Summary& now);

}  // namespace gpufuzz
