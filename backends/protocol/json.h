#pragma once

#include <nlohmann/json.hpp>

#include "backends/protocol/channel.h"

namespace gpufuzz {

using Json = nlohmann::json;

/// Copying a parsed value is recursive, so its depth has to be bounded first.
inline void check_nesting(std::string_view message) {
  constexpr int kDeepest = 32;  // Each of the 8 levels of loops is an object in an array.
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < message.size(); i += message[i] == '\\' ? 2 : 1) {
    const char letter = message[i];
    in_string ^= letter == '"';
    depth +=
        in_string ? 0 : int{letter == '[' || letter == '{'} - int{letter == ']' || letter == '}'};
    if (depth > kDeepest) {
      throw InputError("it is nested too deeply");
    }
  }
}

/// Parses a message and hands it to `decode`. Whatever is wrong with it becomes a ProtocolError.
template <class Decode>
auto decode_message(std::string_view message, Decode decode) {
  try {
    check_nesting(message);
    return decode(Json::parse(message));
  } catch (const Json::exception& error) {
    throw ProtocolError("the message " + in_quotes(message) +
                        " is malformed: " + one_line(error.what()));
  } catch (const InputError& error) {
    throw ProtocolError("the message " + in_quotes(message) + " is malformed: " + error.what());
  }
}

/// Text that is not UTF-8, such as a runtime's error, is mended and not refused.
inline std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Some languages write every number as a float, and casting one that is out of range is undefined.
inline uint64_t whole_number(const Json& json) {
  if (json.is_number_float() && !(json.get<double>() >= 0 && json.get<double>() < 0x1p64)) {
    throw InputError(json.dump() + " is out of range");
  }
  return json.get<uint64_t>();
}

/// The enumerators that the list under `key` names; none if there is no such key.
template <class Enum>
EnumSet<Enum> names_under(const Json& object, const char* key) {
  EnumSet<Enum> set;
  if (const auto list = object.find(key); list != object.end()) {
    for (const auto& name : list->template get<std::vector<std::string>>()) {
      set.insert(parse_named<Enum>(name));
    }
  }
  return set;
}

}  // namespace gpufuzz
