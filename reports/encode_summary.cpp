#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "program/files.h"
#include "reports/summary.h"

// summary.json, as docs/results.md describes it. decode_summary.cpp is the inverse.
namespace gpufuzz {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <class Item, class Encode>
OrderedJson list_json(const std::vector<Item>& items, Encode encode) {
  OrderedJson json = OrderedJson::array();
  for (const Item& item : items) {
    json.push_back(encode(item));
  }
  return json;
}

OrderedJson counts_json(const StressCounts& counts) {
  OrderedJson json;
  for (const Stress mode : all_of<Stress>()) {
    json[name_of(mode)] = counts[mode];
  }
  return json;
}

OrderedJson element_json(const SampledElement& element) {
  return OrderedJson::array({element.index, element.expected, element.actual, element.wrong});
}

OrderedJson finding_json(const Finding& finding) {
  OrderedJson json{{"id", finding.id},
                   {"kind", name_of(finding.kind)},
                   {"known", finding.known},
                   {"original", finding.original.string()},
                   {"case", finding.reduced.string()},
                   {"statements", finding.statements},
                   {"fails", finding.fails},
                   {"runs", finding.runs},
                   {"export_fails", finding.export_fails},
                   {"export_runs", finding.export_runs},
                   {"detail", finding.detail},
                   {"replay", finding.replay},
                   {"index", finding.index},
                   {"found_after", finding.found_after},
                   {"reduce_seconds", finding.reduce_seconds},
                   {"sightings", finding.sightings},
                   {"target", finding.target},
                   {"source", finding.source},
                   {"note", finding.note},
                   {"link", finding.link},
                   {"granule", finding.memory.granule},
                   {"lazy", finding.lazy},
                   {"signature", finding.signature},
                   {"avoided", finding.avoided}};
  if (const auto& rate = finding.baseline) {
    json["baseline"] = {{"fails", rate->fails}, {"runs", rate->runs}};
  }
  json["files"] = list_json(finding.files, [](const Attachment& file) {
    return OrderedJson{{"label", file.label}, {"path", file.path.string()}};
  });
  json["memory"] = list_json(finding.memory.measured, [](const MemorySample& sample) {
    return OrderedJson::array({sample.pass, sample.bytes});
  });
  if (const auto& values = finding.values) {
    json["values"] = {{"name", values->name},
                      {"type", values->type},
                      {"elements", values->elements},
                      {"wrong", values->wrong},
                      {"overview", list_json(values->overview, element_json)},
                      {"closeup", list_json(values->closeup, element_json)}};
  }
  return json;
}

OrderedJson coverage_json(const Coverage& coverage) {
  OrderedJson json{{"digest", fmt::format("{:016x}", coverage.digest)},
                   {"ops", coverage.ops},
                   {"dtypes", coverage.dtypes},
                   {"sizes", OrderedJson::object()}};
  for (const auto& [fewest, cases] : coverage.sizes) {
    json["sizes"][std::to_string(fewest)] = cases;
  }
  json["indices"] = list_json(coverage.indices, [](const IndexRun& run) {
    return OrderedJson{{"first", run.first}, {"last", run.last}, {"step", run.step}};
  });
  return json;
}

OrderedJson replayed_json(const Replayed& row) {
  return {{"source", row.source}, {"target", row.target}, {"outcome", name_of(row.outcome)},
          {"detail", row.detail}, {"note", row.note},     {"finding", row.finding}};
}

OrderedJson time_json(const TimeSpent& spent) {
  OrderedJson json;
  for (const Activity activity : all_of<Activity>()) {
    json[name_of(activity)] = std::round(std::max(spent[activity], 0.0) * 1e6) / 1e6;
  }
  return json;
}

OrderedJson lost_json(const LostCase& lost) {
  return {{"case", lost.path.string()}, {"detail", lost.detail}};
}

OrderedJson change_json(const Changes::Entry& entry) {
  return {{"id", entry.id}, {"target", entry.target}, {"detail", entry.detail}};
}

OrderedJson summary_json(const Summary& summary) {
  OrderedJson json{
      {"format", kSummaryFormat},
      {"role", name_of(summary.role)},
      {"state", name_of(summary.state)},
      {"started", summary.started},
      {"backend", summary.backend},
      {"versions", summary.versions},
      {"faults", summary.faults},
      {"careless", summary.careless},
      {"seed", summary.seed},
      {"jobs", summary.jobs},
      {"gpus", summary.gpus},
      {"cases", summary.totals().cases},
      {"executions", summary.executions},
      {"seconds", summary.seconds},
      {"time_spent", time_json(summary.time_spent)},
      {"lost_cases", summary.lost_cases},
      {"unanswered_cases", summary.unanswered},
      {"unsorted_cases", summary.unsorted_cases},
      {"avoided_cases", summary.avoided_cases},
      {"out_of_memory", summary.out_of_memory},
      {"skipped", summary.skipped},
      {"undetermined_share", summary.totals().undetermined_share()},
      {"families", OrderedJson::object()},
      {"modes", summary.modes.names()},
      {"stress", counts_json(summary.stress)},
      {"stressed_cases", counts_json(summary.stressed_cases)},
      {"coverage", coverage_json(summary.coverage)},
      {"findings", list_json(summary.findings, finding_json)},
      {"unsorted", list_json(summary.unsorted, [](const auto& path) { return path.string(); })},
      {"lost", list_json(summary.lost, lost_json)},
      {"baseline", summary.baseline},
      {"replayed", list_json(summary.replayed, replayed_json)},
      {"error", summary.error}};
  for (const auto& [name, family] : summary.families) {
    json["families"][name] = {{"cases", family.cases},
                              {"undetermined_share", family.undetermined_share()}};
  }
  if (const auto& plan = summary.plan) {
    json["plan"] = {{"shard", plan->shard}, {"shards", plan->shards}, {"flags", plan->flags}};
  }
  if (const auto& changes = summary.changes) {
    json["previous"] = {{"new", list_json(changes->fresh, change_json)},
                        {"still_there", list_json(changes->still_there, change_json)},
                        {"gone", list_json(changes->gone, change_json)}};
  }
  if (summary.role == Role::Merge) {
    json["problems"] = summary.problems;
    json["parts"] = list_json(summary.parts, [](const Summary& part) {
      OrderedJson inner = summary_json(part);
      inner["folder"] = part.folder.string();
      inner["outcome"] = part.outcome;
      return inner;
    });
  }
  return json;
}

}  // namespace

void write_progress(const Summary& summary, const std::filesystem::path& folder) {
  write_file(
      folder / kSummaryName,
      summary_json(summary).dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n");
}

}  // namespace gpufuzz
