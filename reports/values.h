#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "reference/interpreter.h"

// Arrays as people and other programs exchange them with `eval` and `check`.
namespace gpufuzz {

/// {"name": {"shape": [], "values": [], "radii": []}}, with NaN and the infinities as strings.
std::string values_json(const Expected& expected);

/// The start of each output, a line each.
std::string values_text(const Expected& expected);

/// The outputs that a file of {"name": [values]} names, at least one, each with its bytes.
/// Throws InputError.
std::vector<std::pair<NamedArray, Bytes>> read_outputs(const std::filesystem::path& path,
                                                       const Expected& expected);

}  // namespace gpufuzz
