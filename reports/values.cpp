#include "reports/values.h"

#include <algorithm>
#include <cmath>

#include "program/case_limits.h"
#include "program/files.h"
#include "reports/json_file.h"

namespace gpufuzz {
namespace {

std::string json_real(double value) {
  const std::string text = format_element({.real = value}, DType::F64);
  return std::isfinite(value) ? text : '"' + text + '"';
}

/// Python's json module writes NaN and Infinity bare, which JSON does not allow.
std::string quote_non_finite(std::string_view text) {
  std::string mended;
  for (bool in_string = false; !text.empty();) {
    size_t length = in_string && text[0] == '\\' ? 2 : 1;
    bool bare = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) {
        length = word.size();
        bare = true;
      }
    }
    in_string ^= text[0] == '"';
    mended.append(bare ? "\"" : "").append(text.substr(0, length)).append(bare ? "\"" : "");
    text.remove_prefix(std::min(length, text.size()));
  }
  return mended;
}

/// Nested lists, a bare scalar and what `eval` writes are all read as flat lists.
void append_values(const nlohmann::json& json, DType dtype, Bytes& bytes) {
  if (json.is_object() && json.contains("values")) {
    append_values(json["values"], dtype, bytes);
  } else if (json.is_array()) {
    for (const auto& item : json) {
      append_values(item, dtype, bytes);
    }
  } else {
    bytes.resize(bytes.size() + size_of(dtype));
    store_element(parse_element(json.is_string() ? json.get<std::string>() : json.dump(), dtype),
                  dtype, bytes.data() + bytes.size() - size_of(dtype));
  }
}

Bytes bytes_of(const nlohmann::json& json, const Type& type) {
  Bytes bytes;
  append_values(json, type.dtype, bytes);
  if (std::ssize(bytes) != type.bytes()) {
    throw InputError(format_type(type) + " needs " + std::to_string(type.elements()) +
                     " values, and " + std::to_string(bytes.size() / size_of(type.dtype)) +
                     " are given");
  }
  return bytes;
}

}  // namespace

std::string values_json(const Expected& expected) {
  std::vector<std::string> entries;
  for (const auto& [name, array] : expected) {
    std::string values;
    std::string radii;
    for (int64_t i = 0; i < array->size(); ++i) {
      values.append(i == 0 ? "" : ",")
          .append(is_float(array->type.dtype) ? json_real(array->reals[i])
                                              : std::to_string(array->integers[i]));
      radii.append(i == 0 ? "" : ",").append(json_real(array->radius(i)));
    }
    entries.push_back(R"(  ")" + name + R"(": {"shape": )" + format_list(array->type.shape));
    entries.back().append(R"(, "values": [)").append(values);
    entries.back().append(R"(], "radii": [)").append(radii).append("]}");
  }
  return "{\n" + join(entries, ",\n") + "\n}\n";
}

std::string values_text(const Expected& expected) {
  constexpr int64_t kShown = 12;
  std::string text;
  for (const auto& [name, array] : expected) {
    text += name + " " + format_type(array->type) + ":";
    for (int64_t i = 0; i < std::min(array->size(), kShown); ++i) {
      text += " " + format_element(array->number(i), array->type.dtype);
    }
    text += array->size() > kShown ? " ..." : "";
    text += array->radii.empty()
                ? " (exact)\n"
                : " (radii up to " +
                      format_element({.real = std::ranges::max(array->radii)}, DType::F32) + ")\n";
  }
  return text;
}

std::vector<std::pair<NamedArray, Bytes>> read_outputs(const std::filesystem::path& path,
                                                       const Expected& expected) {
  const nlohmann::json json =
      parse_json_file(quote_non_finite(read_text_file(path)), path, limits::kRank + 3);
  Names names;
  std::ranges::transform(expected, std::back_inserter(names), &NamedArray::name);
  if (!json.is_object() || json.empty()) {
    throw InputError(path, 0,
                     R"(names no output; write {"name": [values]} for some of )" + join(names));
  }
  std::vector<std::pair<NamedArray, Bytes>> outputs;
  for (const auto& entry : json.items()) {
    const auto output = std::ranges::find(expected, entry.key(), &NamedArray::name);
    try {
      if (output == expected.end()) {
        throw InputError("the case has no such output; it has " + join(names));
      }
      outputs.emplace_back(*output, bytes_of(entry.value(), output->array->type));
    } catch (const InputError& error) {
      throw InputError(path, 0, in_quotes(entry.key()) + ": " + error.what());
    }
  }
  return outputs;
}

}  // namespace gpufuzz
