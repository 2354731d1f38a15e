#include "backends/races/report.h"

#include <nlohmann/json.hpp>

namespace gpufuzz::races {
namespace {

template <class Enum>
Enum named_in(const nlohmann::json& json) {
  const auto& names = Spelling<Enum>::kNames;
  const auto found = std::ranges::find(names, json.get<std::string>());
  return found != names.end() ? static_cast<Enum>(found - names.begin())
                              : throw std::invalid_argument("unknown name");
}

}  // namespace

void to_json(nlohmann::json& json, Use use) { json = name_of(use); }
void to_json(nlohmann::json& json, Act act) { json = name_of(act); }
void from_json(const nlohmann::json& json, Use& use) { use = named_in<Use>(json); }
void from_json(const nlohmann::json& json, Act& act) { act = named_in<Act>(json); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, name, python_stack, native_stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, act, origin, stream, launch, awaited_stream, sequence,
                                   microseconds, in_graph)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Access, step, use)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, allocation, address, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Race, first, second, address, bytes, timeline, across_threads)

std::string encode_race(const Race& race) {
  nlohmann::json json = race;
  if (race.producer) {
    json["producer"] = *race.producer;
  }
  if (race.block) {
    json["block"] = *race.block;
  }
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<Race> decode_race(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text);
    Race race = json;
    if (json.contains("producer")) {
      race.producer = json["producer"].get<Step>();
    }
    if (json.contains("block")) {
      race.block = json["block"].get<Block>();
    }
    return race;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace gpufuzz::races
