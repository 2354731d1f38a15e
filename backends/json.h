#pragma once

#include <nlohmann/json.hpp>

#include "backends/channel.h"

namespace gpufuzz {

using Json = nlohmann::json;

/// Parses a message and hands it to `decode`. Whatever is wrong with it becomes a ProtocolError.
template <class Decode>
auto decode_message(std::string_view message, Decode decode) {
  // Each of the 8 levels of loops is an object in an array, and the parser's values are recursive.
  constexpr int kDeepest = 32;
  try {
    return decode(Json::parse(message, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > kDeepest) {
        throw InputError("it is nested too deeply");
      }
      return true;
    }));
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
