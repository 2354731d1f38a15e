#include <algorithm>

#include "program/files.h"
#include "reports/json_file.h"
#include "reports/summary.h"

// The inverse of encode_summary.cpp. Each field that the first release lacked has a default.
namespace gpufuzz {
namespace {

/// One object of the file. A complaint names the key.
class SummaryFields {
 public:
  explicit SummaryFields(const nlohmann::json& object) : object_(object) {
    if (!object.is_object()) {
      throw InputError("an object belongs where there is " + in_quotes(object.dump()));
    }
  }

  bool has(const char* key) const { return object_.contains(key); }

  void require(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (!has(key)) {
        throw InputError("the field " + in_quotes(key) + " is missing");
      }
    }
  }

  /// Calls `use` with the key's value, if there is one.
  template <class Use>
  void with(const char* key, Use use) const {
    try {
      if (has(key)) {
        use(object_[key]);
      }
    } catch (const nlohmann::json::exception&) {
      throw InputError(std::string(key) + ": it has the wrong form");
    } catch (const InputError& error) {
      throw InputError(std::string(key) + ": " + error.what());
    }
  }

  template <class Field>
  void read(const char* key, Field& field) const {
    with(key, [&](const nlohmann::json& value) { convert(value, field); });
  }

  template <class Item, class Decode>
  void read_list(const char* key, std::vector<Item>& items, Decode decode) const {
    with(key, [&](const nlohmann::json& list) {
      for (const auto& item : list.get_ref<const nlohmann::json::array_t&>()) {
        items.push_back(decode(item));
      }
    });
  }

  template <class Field>
  static void convert(const nlohmann::json& value, Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      field = parse_named<Field>(value.get<std::string>());
    } else if constexpr (std::is_same_v<Field, std::filesystem::path>) {
      field = std::filesystem::path(value.get<std::string>()).lexically_normal();
      if (field.is_absolute() || (!field.empty() && *field.begin() == "..")) {
        throw InputError(in_quotes(field.string()) + " lies outside the result folder");
      }
    } else if (std::is_integral_v<Field> && !std::is_same_v<Field, bool> &&
               !value.is_number_unsigned()) {
      throw InputError(in_quotes(value.dump()) + " is not a whole number of 0 or more");
    } else {
      field = value.get<Field>();
    }
  }

 private:
  const nlohmann::json& object_;
};

SampledElement decode_element(const nlohmann::json& json) {
  return {json.at(0).get<int64_t>(), json.at(1).get<std::string>(), json.at(2).get<std::string>(),
          json.at(3).get<bool>()};
}

WrongValues decode_values(const SummaryFields& fields) {
  WrongValues values;
  fields.read("name", values.name);
  fields.read("type", values.type);
  fields.read("elements", values.elements);
  fields.read("wrong", values.wrong);
  fields.read_list("overview", values.overview, decode_element);
  fields.read_list("closeup", values.closeup, decode_element);
  return values;
}

Finding decode_finding(const nlohmann::json& json) {
  const SummaryFields fields(json);
  fields.require({"id", "kind", "case"});
  Finding finding;
  fields.read("id", finding.id);
  fields.read("kind", finding.kind);
  fields.read("known", finding.known);
  fields.read("original", finding.original);
  fields.read("case", finding.reduced);
  fields.read("statements", finding.statements);
  fields.read("fails", finding.fails);
  fields.read("runs", finding.runs);
  fields.read("export_fails", finding.export_fails);
  fields.read("export_runs", finding.export_runs);
  fields.read("detail", finding.detail);
  fields.read("replay", finding.replay);
  split_command(finding.replay);
  fields.read("index", finding.index);
  fields.read("found_after", finding.found_after);
  fields.read("reduce_seconds", finding.reduce_seconds);
  fields.read("sightings", finding.sightings);
  fields.read("target", finding.target);
  fields.read("source", finding.source);
  fields.read("note", finding.note);
  fields.read("link", finding.link);
  fields.read("granule", finding.memory.granule);
  fields.read("lazy", finding.lazy);
  fields.read("signature", finding.signature);
  fields.read("avoided", finding.avoided);
  fields.with("baseline", [&](const nlohmann::json& rate) {
    finding.baseline = {rate.at("fails").get<int64_t>(), rate.at("runs").get<int64_t>()};
  });
  fields.read_list("files", finding.files, [](const nlohmann::json& item) {
    Attachment file{item.at("label").get<std::string>()};
    SummaryFields::convert(item.at("path"), file.path);
    return file;
  });
  fields.read_list("memory", finding.memory.measured, [](const nlohmann::json& item) {
    return MemorySample{item.at(0).get<uint64_t>(), item.at(1).get<uint64_t>()};
  });
  fields.with("values",
              [&](const auto& item) { finding.values = decode_values(SummaryFields(item)); });
  return finding;
}

Coverage decode_coverage(const SummaryFields& fields) {
  Coverage coverage;
  std::string digest;
  std::map<std::string, uint64_t> sizes;
  fields.read("digest", digest);
  fields.read("ops", coverage.ops);
  fields.read("dtypes", coverage.dtypes);
  fields.read("sizes", sizes);
  std::from_chars(digest.data(), digest.data() + digest.size(), coverage.digest, 16);
  for (const auto& [fewest, cases] : sizes) {
    coverage.sizes[parse_number<uint32_t>(fewest).value_or(0)] = cases;
  }
  fields.read_list("indices", coverage.indices, [](const nlohmann::json& item) {
    const IndexRun run{item.at("first").get<uint64_t>(), item.at("last").get<uint64_t>(),
                       item.at("step").get<uint64_t>()};
    return run.step > 0 ? run : throw InputError("a step is 0");
  });
  return coverage;
}

Replayed decode_replayed(const nlohmann::json& json) {
  const SummaryFields fields(json);
  Replayed row;
  fields.read("source", row.source);
  fields.read("target", row.target);
  fields.read("outcome", row.outcome);
  fields.read("detail", row.detail);
  fields.read("note", row.note);
  fields.read("finding", row.finding);
  return row;
}

SearchPlan decode_plan(const SummaryFields& fields) {
  SearchPlan plan;
  fields.read("shard", plan.shard);
  fields.read("shards", plan.shards);
  fields.read("flags", plan.flags);
  return plan.shard < plan.shards ? plan : throw InputError("the shard is not one of the shards");
}

void decode_totals(const SummaryFields& fields, Summary& summary) {
  fields.read("executions", summary.executions);
  fields.read("seconds", summary.seconds);
  fields.read("lost_cases", summary.lost_cases);
  fields.read("unanswered_cases", summary.unanswered);
  fields.read("avoided_cases", summary.avoided_cases);
  fields.with("time_spent", [&](const nlohmann::json& spent) {
    for (const Activity activity : all_of<Activity>()) {
      SummaryFields(spent).read(name_of(activity).c_str(), summary.time_spent[activity]);
    }
  });
  fields.read("out_of_memory", summary.out_of_memory);
  fields.read("skipped", summary.skipped);
  fields.with("families", [&](const nlohmann::json& families) {
    for (const auto& entry : families.items()) {
      const SummaryFields inner(entry.value());
      FamilyTotals& family = summary.families[entry.key()];
      inner.read("cases", family.cases);
      inner.read("undetermined_share", family.undetermined);
      family.undetermined *= static_cast<double>(family.cases);
    }
  });
  std::vector<std::string> modes;
  fields.read("modes", modes);
  for (const Stress mode : all_of<Stress>()) {
    const std::string name = name_of(mode);
    fields.with("stress", [&](const auto& counts) {
      SummaryFields(counts).read(name.c_str(), summary.stress[mode]);
    });
    fields.with("stressed_cases", [&](const auto& counts) {
      SummaryFields(counts).read(name.c_str(), summary.stressed_cases[mode]);
    });
    if (summary.stress[mode] > 0 || std::ranges::count(modes, name) > 0) {
      summary.modes.insert(mode);
    }
  }
  fields.with("coverage",
              [&](const auto& item) { summary.coverage = decode_coverage(SummaryFields(item)); });
}

Summary decode_summary(const nlohmann::json& json) {
  const SummaryFields fields(json);
  fields.require({"format", "backend", "findings"});
  if (json["format"] != kSummaryFormat) {
    throw InputError("this gpufuzz reads format 1, not " + in_quotes(json["format"].dump()) +
                     "; use a newer gpufuzz");
  }
  Summary summary;
  fields.read("backend", summary.backend);
  fields.read("versions", summary.versions);
  fields.read("faults", summary.faults);
  fields.read("careless", summary.careless);
  fields.read("seed", summary.seed);
  fields.read("jobs", summary.jobs);
  fields.read("error", summary.error);
  decode_totals(fields, summary);
  // The first release counted the executions only when a run came to its end.
  const bool ended =
      summary.executions > 0 || !summary.error.empty() || summary.totals().cases == 0;
  summary.state = ended ? RunState::Finished : RunState::Running;
  summary.role = summary.families.contains("replay") ? Role::Replay : Role::Search;
  fields.read("role", summary.role);
  fields.read("state", summary.state);
  fields.read("started", summary.started);
  fields.read("gpus", summary.gpus);
  fields.read("problems", summary.problems);
  fields.read("folder", summary.folder);
  fields.read("outcome", summary.outcome);
  fields.with("plan", [&](const auto& item) { summary.plan = decode_plan(SummaryFields(item)); });
  fields.read_list("findings", summary.findings, decode_finding);
  fields.read_list("replayed", summary.replayed, decode_replayed);
  fields.read_list("parts", summary.parts, decode_summary);
  fields.read_list("unsorted", summary.unsorted, [](const nlohmann::json& item) {
    std::filesystem::path path;
    SummaryFields::convert(item, path);
    return path;
  });
  summary.unsorted_cases = summary.unsorted.size();
  fields.read("unsorted_cases", summary.unsorted_cases);
  fields.read("baseline", summary.baseline);
  fields.read_list("lost", summary.lost, [](const nlohmann::json& item) {
    LostCase lost{.detail = item.at("detail").get<std::string>()};
    SummaryFields::convert(item.at("case"), lost.path);
    return lost;
  });
  return summary;
}

}  // namespace

Summary load_summary(const std::filesystem::path& folder) {
  constexpr int kDeepestSummary = 12;
  const auto path = folder / kSummaryName;
  const nlohmann::json json = parse_json_file(read_text_file(path), path, kDeepestSummary);
  Summary summary;
  try {
    summary = decode_summary(json);
  } catch (const InputError& error) {
    throw InputError(path, 0, error.what());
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
