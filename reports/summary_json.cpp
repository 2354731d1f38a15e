#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "program/files.h"
#include "reports/json_file.h"
#include "reports/summary.h"

// summary.json, as docs/results.md describes it. The library maps each member that is named here to
// the key of the same name, and leaves it at its default if an earlier release did not write that
// key. The serialisers below add the keys that are not simply a member.
namespace gpufuzz {

using Json = nlohmann::json;

#define GPUFUZZ_BY_NAME(Enum)                                  \
  void to_json(Json& to, Enum value) { to = name_of(value); }  \
  void from_json(const Json& from, Enum& value) { /* NOLINT */ \
    value = parse_named<Enum>(from.get<std::string>());        \
  }
GPUFUZZ_BY_NAME(Kind)
GPUFUZZ_BY_NAME(Role)
GPUFUZZ_BY_NAME(RunState)
GPUFUZZ_BY_NAME(Replayed::Outcome)
#undef GPUFUZZ_BY_NAME

void to_json(Json& to, const SampledElement& it) {
  to = {it.index, it.expected, it.actual, it.wrong};
}
void from_json(const Json& from, SampledElement& it) {
  it = {from.at(0), from.at(1), from.at(2), from.at(3)};
}

void to_json(Json& to, const MemorySample& it) { to = {it.pass, it.bytes}; }
void from_json(const Json& from, MemorySample& it) { it = {from.at(0), from.at(1)}; }

void to_json(Json& to, const LostCase& it) { to = {{"case", it.path}, {"detail", it.detail}}; }
void from_json(const Json& from, LostCase& it) {
  it = {from.at("case").get<std::string>(), from.at("detail")};
}

void to_json(Json& to, const FamilyTotals& it) {
  to = {{"cases", it.cases}, {"undetermined_share", it.undetermined_share()}};
}
void from_json(const Json& from, FamilyTotals& it) {
  it.cases = from.value("cases", it.cases);
  it.undetermined = from.value("undetermined_share", 0.0) * static_cast<double>(it.cases);
}

void to_json(Json& to, const StressCounts& counts) {
  for (const Stress mode : all_of<Stress>()) {
    to[name_of(mode)] = counts[mode];
  }
}
void from_json(const Json& from, StressCounts& counts) {
  for (const Stress mode : all_of<Stress>()) {
    counts[mode] = from.value(name_of(mode), uint64_t{0});
  }
}

void to_json(Json& to, const TimeSpent& spent) {
  for (const Activity activity : all_of<Activity>()) {
    to[name_of(activity)] = std::round(std::max(spent[activity], 0.0) * 1e6) / 1e6;
  }
}
void from_json(const Json& from, TimeSpent& spent) {
  for (const Activity activity : all_of<Activity>()) {
    spent[activity] = from.value(name_of(activity), 0.0);
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attachment, label, path)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BaselineRate, fails, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Changes::Entry, id, target, detail)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(IndexRun, first, last, step)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Coverage, ops, dtypes, indices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SearchPlan, shard, shards, flags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Replayed, source, target, outcome, detail, note,
                                                finding)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WrongValues, name, type, elements, wrong, overview,
                                                closeup)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Finding, id, kind, known, original, statements,
                                                fails, runs, export_fails, export_runs, detail,
                                                replay, index, found_after, reduce_seconds,
                                                sightings, target, source, note, link, lazy,
                                                signature, avoided, files)

namespace {

void require_keys(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!object.contains(key)) {
      throw InputError("the field " + in_quotes(key) + " is missing");
    }
  }
}

template <class Value>
void put_optional(Json& to, const char* key, const std::optional<Value>& value) {
  if (value) {
    to[key] = *value;
  }
}

template <class Value>
std::optional<Value> get_optional(const Json& from, const char* key) {
  return from.contains(key) ? std::optional(from[key].get<Value>()) : std::nullopt;
}

}  // namespace
}  // namespace gpufuzz

template <>
struct nlohmann::adl_serializer<gpufuzz::Finding> {
  static void to_json(json& to, const gpufuzz::Finding& finding) {
    gpufuzz::to_json(to, finding);
    to.update({{"case", finding.reduced},
               {"granule", finding.memory.granule},
               {"memory", finding.memory.measured}});
    gpufuzz::put_optional(to, "baseline", finding.baseline);
    gpufuzz::put_optional(to, "values", finding.values);
  }

  static void from_json(const json& from, gpufuzz::Finding& finding) {
    gpufuzz::require_keys(from, {"id", "kind", "case"});
    gpufuzz::from_json(from, finding);
    finding.reduced = from["case"].get<std::string>();
    finding.memory = {from.value("granule", finding.memory.granule),
                      from.value("memory", finding.memory.measured)};
    finding.baseline = gpufuzz::get_optional<gpufuzz::BaselineRate>(from, "baseline");
    finding.values = gpufuzz::get_optional<gpufuzz::WrongValues>(from, "values");
  }
};

template <>
struct nlohmann::adl_serializer<gpufuzz::Coverage> {
  static void to_json(json& to, const gpufuzz::Coverage& coverage) {
    gpufuzz::to_json(to, coverage);
    to.update({{"digest", fmt::format("{:016x}", coverage.digest)}, {"sizes", json::object()}});
    for (const auto& [fewest, cases] : coverage.sizes) {
      to["sizes"][std::to_string(fewest)] = cases;
    }
  }

  static void from_json(const json& from, gpufuzz::Coverage& coverage) {
    gpufuzz::from_json(from, coverage);
    const std::string digest = from.value("digest", "");
    std::from_chars(digest.data(), digest.data() + digest.size(), coverage.digest, 16);
    for (const auto& [fewest, cases] : from.value("sizes", std::map<std::string, uint64_t>())) {
      coverage.sizes[gpufuzz::parse_number<uint32_t>(fewest).value_or(0)] = cases;
    }
  }
};

namespace gpufuzz {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Summary, role, state, started, backend, versions,
                                                faults, careless, seed, jobs, gpus, executions,
                                                seconds, time_spent, lost_cases, unsorted_cases,
                                                avoided_cases, out_of_memory, skipped, families,
                                                stress, stressed_cases, coverage, findings,
                                                unsorted, lost, baseline, replayed, error)

namespace {

Json encode_summary(const Summary& summary) {
  Json to = summary;
  to.update({{"format", kSummaryFormat},
             {"cases", summary.totals().cases},
             {"undetermined_share", summary.totals().undetermined_share()},
             {"unanswered_cases", summary.unanswered},
             {"modes", summary.modes.names()}});
  put_optional(to, "plan", summary.plan);
  if (const auto& since = summary.changes) {
    to["previous"] = {
        {"new", since->fresh}, {"still_there", since->still_there}, {"gone", since->gone}};
  }
  if (summary.role == Role::Merge) {
    to.update({{"problems", summary.problems}, {"parts", Json::array()}});
    for (const Summary& part : summary.parts) {
      to["parts"].push_back(encode_summary(part));
      to["parts"].back().update({{"folder", part.folder}, {"outcome", part.outcome}});
    }
  }
  return to;
}

/// The library would cast -1 or 1e300 to an unsigned integer without a word.
void check_numbers(const Json& value, const std::string& place) {
  constexpr auto kFractions = spelled("seconds", "found_after", "undetermined_share");
  if (value.is_structured()) {
    for (const auto& entry : value.items()) {
      check_numbers(entry.value(), place + "/" + one_line(entry.key(), 40));
    }
  } else if (value.is_number() && !value.is_number_unsigned() &&
             place.find("/time_spent/") == std::string::npos &&
             std::ranges::none_of(kFractions, [&](auto key) { return place.ends_with(key); })) {
    throw InputError(place + ": " + in_quotes(value.dump()) +
                     " is not a whole number of 0 or more");
  }
}

/// `merge` copies and links to these files, so none may lie outside the folder.
void confine(std::filesystem::path& path) {
  path = path.lexically_normal();
  if (path.is_absolute() || (!path.empty() && *path.begin() == "..")) {
    throw InputError(in_quotes(path.string()) + " lies outside the result folder");
  }
}

void check_summary(Summary& summary) {
  confine(summary.folder);
  std::ranges::for_each(summary.unsorted, confine);
  std::ranges::for_each(summary.lost, confine, &LostCase::path);
  for (Finding& finding : summary.findings) {
    finding.for_each_path(confine);
    split_command(finding.replay);
  }
  if (summary.plan && summary.plan->shard >= summary.plan->shards) {
    throw InputError("plan: the shard is not one of the shards");
  }
  if (std::ranges::count(summary.coverage.indices, 0, &IndexRun::step) > 0) {
    throw InputError("coverage: a step is 0");
  }
}

Summary decode_summary(const Json& from) {
  require_keys(from, {"format", "backend", "findings"});
  if (from["format"] != kSummaryFormat) {
    throw InputError("this gpufuzz reads format 1, not " + in_quotes(from["format"].dump()) +
                     "; use a newer gpufuzz");
  }
  Summary summary = from.get<Summary>();
  // The first release wrote none of these three, and counted executions only at a run's end.
  const bool ended =
      summary.executions > 0 || !summary.error.empty() || summary.totals().cases == 0;
  summary.state = from.value("state", ended ? RunState::Finished : RunState::Running);
  summary.role =
      from.value("role", summary.families.contains("replay") ? Role::Replay : Role::Search);
  summary.unsorted_cases = from.value("unsorted_cases", summary.unsorted.size());

  summary.unanswered = from.value("unanswered_cases", summary.unanswered);
  summary.plan = get_optional<SearchPlan>(from, "plan");
  summary.problems = from.value("problems", summary.problems);
  summary.folder = from.value("folder", "");
  summary.outcome = from.value("outcome", "");
  const auto modes = from.value("modes", std::vector<std::string>());
  for (const Stress mode : all_of<Stress>()) {
    if (summary.stress[mode] > 0 || std::ranges::count(modes, name_of(mode)) > 0) {
      summary.modes.insert(mode);
    }
  }
  std::ranges::transform(from.value("parts", Json::array_t()), std::back_inserter(summary.parts),
                         decode_summary);
  check_summary(summary);
  return summary;
}

}  // namespace

void write_progress(const Summary& summary, const std::filesystem::path& folder) {
  write_file(folder / kSummaryName,
             encode_summary(summary).dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

Summary load_summary(const std::filesystem::path& folder) {
  constexpr int kDeepestSummary = 12;
  const auto path = folder / kSummaryName;
  const Json stored = parse_json_file(read_text_file(path), path, kDeepestSummary);
  Summary summary;
  try {
    check_numbers(stored, "");
    summary = decode_summary(stored);
  } catch (const InputError& error) {
    throw InputError(path, 0, error.what());
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();  // It starts with the library's code in brackets.
    throw InputError(path, 0, one_line(cause.substr(cause.find(']') + 1)));
  }
  for (Finding& finding : summary.findings) {
    finding.target = finding.target.empty() ? summary.label() : finding.target;
    // The first release did not list the log.
    const auto log = std::filesystem::path(finding.original).replace_extension("log");
    if (std::error_code ignored; finding.files.empty() && exists(folder / log, ignored)) {
      finding.files.push_back({std::string(kLogLabel), log});
    }
  }
  return summary;
}

}  // namespace gpufuzz
