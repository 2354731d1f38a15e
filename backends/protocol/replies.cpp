#include "backends/protocol/json.h"
#include "backends/protocol/messages.h"
#include "program/case_limits.h"

namespace gpufuzz {
namespace {

using Seconds = std::chrono::duration<double>;

/// Eight ULPs of a bf16 at 1. With more, most values that cases hold would pass for each other.
constexpr double kLargestAbsoluteError = 0x1p-4;

Json reply_json(const Capabilities& declared) {
  Json ops = Json::object();
  for (const Op op : all_of<Op>()) {
    if (const DTypes dtypes = declared.ops[static_cast<size_t>(op)]; !dtypes.empty()) {
      ops[name_of(op)] = dtypes.names();
    }
  }
  Json ulps = Json::object();
  for (const auto& [op, error] : declared.accuracy.ulps) {
    ulps[name_of(op)] = error;
  }
  Json absolute = Json::object();
  for (const auto& [where, error] : declared.accuracy.absolute) {
    absolute[name_of(where.first)][name_of(where.second)] = error;
  }
  return {{"type", "hello"},
          {"protocol", kProtocol},
          {"name", declared.name},
          {"versions", declared.versions},
          {"dtypes", declared.dtypes.names()},
          {"ops", ops},
          {"loops", declared.loops},
          {"measures", declared.measures},
          {"lazy", declared.lazy},
          {"op_by_op", declared.op_by_op},
          {"streams", declared.streams},
          {"hints", declared.hints.names()},
          {"calls", declared.calls},
          {"stress", declared.stress.names()},
          {"driver_stress", declared.driver_stress.names()},
          {"ulps", ulps},
          {"absolute_error", absolute},
          {"flush_to_zero", declared.accuracy.flush_to_zero},
          {"fast_math", declared.accuracy.fast_math},
          {"finite_math", declared.accuracy.finite_math},
          {"reassociates", declared.accuracy.reassociates},
          {"wide_sums", declared.accuracy.wide_sums.names()},
          {"rounded_products", declared.accuracy.rounded_products},
          {"contract", name_of(declared.memory.contract)},
          {"overhead", declared.memory.overhead},
          {"granule", declared.memory.granule},
          {"lingers", declared.memory.lingers},
          {"call_arrays", declared.memory.call_arrays},
          {"faults", declared.faults},
          {"careless", declared.careless},
          {"free_memory", declared.free_memory},
          {"footprint", declared.footprint},
          {"gpu_jobs", declared.gpu_jobs},
          {"shared_memory", declared.shared_memory},
          {"checks_races", declared.checks_races},
          {"exports", declared.exports},
          {"in_flight", declared.in_flight},
          {"rounds", declared.rounds},
          {"pack", declared.pack},
          {"interleave", declared.interleave},
          {"huge_bytes", declared.huge_bytes},
          {"keeps_memory", declared.keeps_memory},
          {"prepare_seconds", Seconds(declared.prepare_deadline).count()},
          {"idle_seconds", Seconds(declared.idle_deadline).count()},
          {"run_seconds", Seconds(declared.run_deadline).count()}};
}

Json reply_json(const Unavailable& reply) {
  return {{"type", "unavailable"}, {"message", reply.message}};
}

Json reply_json(const Report& report) {
  Json json{{"type", name_of(report.status)}, {"id", report.id}};
  for (const Stress mode : all_of<Stress>()) {
    if (report.stress[mode] > 0) {
      json["stress"][name_of(mode)] = report.stress[mode];
    }
  }
  if (!report.message.empty()) {
    json["message"] = report.message;
  }
  if (!report.memory.empty()) {
    json["memory"] = report.memory;
  }
  if (!report.early_free.empty()) {
    json["early_free"] = report.early_free;
  }
  for (const races::Race& race : report.races) {
    json["races"].push_back(races::encode_race(race));
  }
  if (report.spent) {
    json["spent"] = true;
  }
  if (report.shared) {
    json["shared"] = *report.shared;
  }
  return json;
}

double number_within(const Json& json, const char* key, double usual, double low, double high) {
  const double number = json.value(key, usual);
  if (!(low <= number && number <= high)) {
    throw InputError(std::string(key) + " is out of range");
  }
  return number;
}

uint64_t bytes_under(const Json& json, const char* key, double least = 0) {
  return static_cast<uint64_t>(number_within(json, key, least, least, 1e15));
}

Duration seconds_under(const Json& json, const char* key, Duration usual) {
  const Seconds seconds(number_within(json, key, Seconds(usual).count(), 0.01, 1e5));
  return std::chrono::duration_cast<Duration>(seconds);
}

/// Each op has a number for every float type, or an object with one for some of them.
auto decode_absolute_errors(const Json& ops) {
  std::map<std::pair<Op, DType>, double> errors;
  for (const auto& entry : ops.items()) {
    Json by_type = entry.value();
    if (!by_type.is_object()) {
      by_type = Json::object();
      for (const DType dtype : all_of<DType>()) {
        if (is_float(dtype)) {
          by_type[name_of(dtype)] = entry.value();
        }
      }
    }
    for (const auto& error : by_type.items()) {
      const auto dtype = parse_named<DType>(error.key());
      const double bound = error.value().get<double>();
      if (!is_float(dtype) || !(0 <= bound && bound <= kLargestAbsoluteError)) {
        throw InputError("the absolute_error of " + in_quotes(entry.key()) +
                         " must be from 0 to 0.0625, and for a float type");
      }
      errors[{parse_named<Op>(entry.key()), dtype}] = bound;
    }
  }
  return errors;
}

Accuracy decode_accuracy(const Json& json) {
  Accuracy accuracy{{},
                    json.value("flush_to_zero", false),
                    json.value("fast_math", false),
                    json.value("reassociates", false),
                    names_under<Op>(json, "wide_sums")};
  const Json ulps = json.value("ulps", Json::object());
  for (const auto& entry : ulps.items()) {
    accuracy.ulps[parse_named<Op>(entry.key())] =
        number_within(ulps, entry.key().c_str(), 0, 0.5, 1024);
  }
  accuracy.rounded_products = json.value("rounded_products", false);
  accuracy.finite_math = json.value("finite_math", false);
  accuracy.absolute = decode_absolute_errors(json.value("absolute_error", Json::object()));
  return accuracy;
}

Capabilities decode_hello(const Json& json) {
  if (json.at("protocol") != kProtocol) {
    throw InputError("this gpufuzz speaks protocol " + std::to_string(kProtocol));
  }
  Capabilities declared;
  declared.name = one_line(json.at("name").get<std::string>(), 60);
  declared.versions = json.value("versions", declared.versions);
  declared.dtypes = names_under<DType>(json, "dtypes");
  const Json& ops = json.at("ops");
  for (const auto& entry : ops.items()) {
    const Op op = parse_named<Op>(ops.is_array() ? entry.value().get<std::string>() : entry.key());
    const DTypes named =
        ops.is_array() ? declared.dtypes : names_under<DType>(ops, entry.key().c_str());
    declared.dtypes_of(op) = named & signature_of(op).dtypes & declared.dtypes;
  }
  declared.loops = json.value("loops", false);
  declared.measures = json.value("measures", false);
  declared.lazy = json.value("lazy", false);
  declared.op_by_op = json.value("op_by_op", false);
  declared.streams =
      std::min(static_cast<int>(number_within(json, "streams", 1, 1, 1e6)), limits::kStreams);
  declared.hints = names_under<Hint>(json, "hints");
  declared.calls = json.value("calls", declared.calls);
  for (const auto& [group, calls] : declared.calls) {
    if (!std::ranges::all_of(calls, is_call_name)) {
      throw InputError("the calls of " + in_quotes(group) + " must be words in lower case");
    }
  }
  declared.driver_stress = names_under<Stress>(json, "driver_stress");
  declared.stress = names_under<Stress>(json, "stress") | declared.driver_stress;
  declared.accuracy = decode_accuracy(json);
  declared.memory = {parse_named<Contract>(json.value("contract", "fails-cleanly")),
                     bytes_under(json, "overhead"), bytes_under(json, "granule", 1),
                     json.value("lingers", false),
                     static_cast<uint64_t>(number_within(json, "call_arrays", 0, 0, 64))};
  declared.faults = json.value("faults", declared.faults);
  declared.careless = json.value("careless", "");
  declared.free_memory = bytes_under(json, "free_memory");
  declared.footprint = bytes_under(json, "footprint");
  declared.gpu_jobs = whole_number(json.value("gpu_jobs", Json(declared.gpu_jobs)));
  declared.checks_races = json.value("checks_races", false);
  declared.exports = json.value("exports", false);
  declared.shared_memory = json.value("shared_memory", false);
  declared.in_flight = static_cast<size_t>(number_within(json, "in_flight", 1, 1, 64));
  declared.rounds = static_cast<uint64_t>(number_within(json, "rounds", 1, 1, 10'000));
  declared.pack = static_cast<int64_t>(number_within(json, "pack", 0, 0, 1000));
  declared.interleave = static_cast<int64_t>(number_within(json, "interleave", 1, 1, kMostPacked));
  declared.huge_bytes = bytes_under(json, "huge_bytes");
  declared.keeps_memory = json.value("keeps_memory", false);
  declared.prepare_deadline = seconds_under(json, "prepare_seconds", declared.prepare_deadline);
  declared.run_deadline = seconds_under(json, "run_seconds", declared.run_deadline);
  declared.idle_deadline = seconds_under(json, "idle_seconds", declared.idle_deadline);
  return declared;
}

Report decode_report(const std::string& type, const Json& json) {
  Report report{whole_number(json.at("id")), parse_named<Report::Status>(type),
                json.value("message", "")};
  const Json stress = json.value("stress", Json::object());
  for (const auto& entry : stress.items()) {
    report.stress[parse_named<Stress>(entry.key())] = bytes_under(stress, entry.key().c_str());
  }
  for (const Json& bytes : json.value("memory", Json::array_t())) {
    report.memory.push_back(whole_number(bytes));
  }
  report.early_free = json.value("early_free", "");
  for (const Json& text : json.value("races", Json::array_t())) {
    const auto race = races::decode_race(text.get<std::string>());
    report.races.push_back(race ? *race : throw InputError("a race is damaged"));
  }
  report.spent = json.value("spent", false);
  if (json.contains("shared")) {
    report.shared = whole_number(json.at("shared"));
  }
  return report;
}

}  // namespace

std::string encode_reply(const Reply& reply) {
  return dump_json(std::visit([](const auto& form) { return reply_json(form); }, reply));
}

Reply decode_reply(std::string_view message) {
  return decode_message(message, [](const Json& json) -> Reply {
    const auto type = json.at("type").get<std::string>();
    if (type == "hello") {
      return decode_hello(json);
    }
    if (type == "unavailable") {
      return Unavailable{json.at("message").get<std::string>()};
    }
    return decode_report(type, json);
  });
}

}  // namespace gpufuzz
