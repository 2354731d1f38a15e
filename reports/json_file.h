#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace gpufuzz {

/// Parses the text of the file at `path`. Throws an InputError that names the line, also if lists
/// and objects are nested more than `deepest` deep.
nlohmann::json parse_json_file(const std::string& text, const std::filesystem::path& path,
                               int deepest);

}  // namespace gpufuzz
