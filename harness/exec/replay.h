#pragma once

#include <filesystem>

namespace gpufuzz {

/// Whether it is a readable file that starts like a schedule.
bool is_schedule_file(const std::filesystem::path& path);

/// Prints the schedule's command, learns what it does when calm, and runs it `runs` times (0 for
/// the default) under the schedule. Returns kNewFinding if it fails. Throws InputError and
/// EnvironmentError, the latter also if the schedule never took effect.
int replay_schedule(const std::filesystem::path& path, int runs);

}  // namespace gpufuzz
