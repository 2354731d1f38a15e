#include "backends/protocol/json.h"
#include "backends/protocol/messages.h"

namespace gpufuzz {

std::string encode_start(const Start& start) {
  Json json{{"type", "start"},
            {"protocol", kProtocol},
            {"device", start.device},
            {"faults", start.faults},
            {"careless", start.careless}};
  if (start.races) {
    json["races"] = true;
  }
  return dump_json(json);
}

Request decode_request(std::string_view message) {
  if (message.starts_with(R"({"type":"prepare")")) {
    return decode_prepare(message);
  }
  return decode_message(message, [](const Json& json) -> Request {
    if (json.at("type") == "start") {
      return Start{json.at("device").get<std::string>(), json.at("faults").get<Names>(),
                   json.at("careless").get<bool>(), json.value("races", false)};
    }
    Run run{whole_number(json.at("id")), json.at("scrub").get<bool>()};
    if (const auto shared = json.find("shared"); shared != json.end()) {
      run.shared = {whole_number(shared->at("offset")), whole_number(shared->at("bytes")),
                    whole_number(shared->at("room"))};
    }
    return run;
  });
}

}  // namespace gpufuzz
