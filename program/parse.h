#pragma once

#include <filesystem>
#include <string_view>

#include "program/case.h"

namespace gpufuzz {

/// The validated case that `text` spells. `path` is for messages and for finding CSV inputs,
/// which are read in, so that the case prints whole. Throws InputError.
Case parse_case(std::string_view text, const std::filesystem::path& path);

Case read_case(const std::filesystem::path& path);

/// The faults in "a,b", or none for "none". Throws InputError.
std::vector<std::string> parse_faults(std::string_view text);

}  // namespace gpufuzz
