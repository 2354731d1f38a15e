#pragma once

#include <filesystem>
#include <vector>

#include "reports/console.h"

namespace gpufuzz {

/// `gpufuzz merge`: copies result folders, and those that lie inside other folders, into `out`, and
/// writes one set of reports for them all. Once that is done, it throws EnvironmentError if a run
/// is missing, unfinished or broken.
int run_merge(const std::vector<std::filesystem::path>& folders, const std::filesystem::path& out,
              Console& console);

}  // namespace gpufuzz
