#pragma once

// A race in words.

#include <filesystem>

#include "backends/preload/race_checker.h"

namespace gpufuzz::exec {

/// What kind of wait is missing. It says the same of all the races that one bug in a runtime
/// causes.
std::string hazard_of(const races::Race& race);

/// Both accesses on one line: "kernel scale on stream 1 reads 4KiB that an upload on ... writes".
std::string outline_race(const races::Race& race);

/// Both accesses with their stacks, the block, the missing wait and a timeline. `directory` is
/// where the program ran.
std::string describe_race(const races::Race& race, const std::filesystem::path& directory);

/// How much was checked, and the kernels whose accesses were missed.
std::string describe_coverage(const preload::RunCounts& counts, const preload::UnseenWork& unseen);

}  // namespace gpufuzz::exec
