#pragma once

#include <filesystem>
#include <string>

#include "program/case.h"

namespace gpufuzz {

/// A standalone program for NAME[:DEVICE] that runs the case, which was read from `path`, and exits
/// with 1 if it sees the bug. The runtime need not be installed. Throws InputError.
std::string export_case(const Case& read, const std::filesystem::path& path,
                        const std::string& backend);

}  // namespace gpufuzz
