#include "reports/json_file.h"

#include <algorithm>

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz {

nlohmann::json parse_json_file(const std::string& text, const std::filesystem::path& path,
                               int deepest) {
  try {
    return nlohmann::json::parse(text, [&](int depth, auto, const auto&) {
      return depth <= deepest ? true : throw InputError(path, 0, "is nested too deeply");
    });
  } catch (const nlohmann::json::parse_error& error) {
    const auto end = text.begin() + std::min(error.byte, text.size());
    const std::string_view cause = error.what();
    throw InputError(
        path, 1 + static_cast<int>(std::count(text.begin(), end, '\n')),
        "is not JSON" + one_line(cause.substr(std::min(cause.find(": "), cause.size()))));
  } catch (const nlohmann::json::exception& error) {
    throw InputError(path, 0, "is not JSON: " + one_line(error.what()));
  }
}

}  // namespace gpufuzz
