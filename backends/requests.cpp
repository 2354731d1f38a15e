#include "backends/json.h"
#include "backends/messages.h"

namespace gpufuzz {
namespace {

Block decode_block(const Json& statements);

const std::string& text_of(const Json& json) { return json.get_ref<const std::string&>(); }

Statement::Body decode_value(const std::string& op, const Json& json) {
  const Name& name = text_of(json.at("name"));
  Type type{parse_named<DType>(text_of(json.at("dtype"))), json.at("shape").get<Shape>()};
  const Placement placement{json.at("stream").get<int>(), names_under<Hint>(json, "hints")};
  if (op == "input") {
    return Input{name, std::move(type), {}, placement};
  }
  Compute compute{
      name,      parse_named<Op>(op), json.at("args").get<Names>(), {type.dtype, type.shape},
      placement, std::move(type)};
  visit_attributes(compute.op, compute.attributes, [&]<class Field>(const char* key, Field& field) {
    if (const auto found = json.find(key); found == json.end()) {
      return;
    } else if constexpr (std::is_enum_v<Field>) {
      field = parse_named<Field>(text_of(*found));
    } else {
      field = found->template get<Field>();
    }
  });
  if (compute.op == Op::Fill) {
    compute.attributes.value = parse_element(text_of(json.at("value")), compute.type.dtype);
  }
  return compute;
}

Loop decode_loop(const Json& json) {
  Loop loop{json.at("passes").get<int64_t>(), {}, decode_block(json.at("body"))};
  for (size_t i = 0; i < json.at("args").size(); ++i) {
    const auto name = [&](const char* key) { return text_of(json.at(key).at(i)); };
    loop.carried.push_back({name("results"), name("parameters"), name("args"), name("yields")});
  }
  return loop;
}

Statement::Body decode_statement(const Json& json) {
  const std::string& op = text_of(json.at("op"));
  if (op == "loop") {
    return decode_loop(json);
  }
  if (op == "output") {
    return Output{json.at("args").get<Names>()};
  }
  if (op == "stall") {
    return Stall{Duration(json.at("microseconds").get<int64_t>()),
                 json.at("launch").get<int64_t>()};
  }
  if (op == "drop") {
    return Drop{text_of(json.at("args").at(0))};
  }
  if (op == "evict") {
    return Evict{text_of(json.at("args").at(0))};
  }
  if (op == "fail-alloc") {
    return FailAlloc{json.at("skip").get<int64_t>()};
  }
  if (op == "collect") {
    return Collect{};
  }
  if (op == "measure") {
    return Measure{};
  }
  return decode_value(op, json);
}

Block decode_block(const Json& statements) {
  Block block;
  for (const Json& statement : statements) {
    block.push_back({decode_statement(statement)});
  }
  return block;
}

Settings decode_settings(const Json& json) {
  const auto number = [&](const char* key) {
    return json.contains(key) ? std::optional(json[key].get<uint64_t>()) : std::nullopt;
  };
  Settings settings{
      number("nursery"), json.at("lazy_gc").get<bool>(), number("cap"), {}, number("heap")};
  if (const auto byte = number("poison")) {
    settings.poison = *byte == marker_byte(Marker::Nan) ? Marker::Nan : Marker::Finite;
  }
  return settings;
}

}  // namespace

std::string encode_start(const Start& start) {
  return dump_json({{"type", "start"},
                    {"protocol", kProtocol},
                    {"device", start.device},
                    {"faults", start.faults},
                    {"careless", start.careless}});
}

Request decode_request(std::string_view message) {
  return decode_message(message, [](const Json& json) -> Request {
    const std::string& type = text_of(json.at("type"));
    if (type == "start") {
      return Start{text_of(json.at("device")), json.at("faults").get<Names>(),
                   json.at("careless").get<bool>()};
    }
    const auto id = json.at("id").get<uint64_t>();
    if (type == "prepare") {
      return Prepare{id,
                     {decode_settings(json.at("settings")), decode_block(json.at("statements"))}};
    }
    if (type != "run") {
      throw InputError("its type is unknown");
    }
    return Run{id, json.at("scrub").get<bool>()};
  });
}

}  // namespace gpufuzz
