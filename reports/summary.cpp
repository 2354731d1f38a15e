#include "reports/summary.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "program/files.h"

namespace gpufuzz {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson counts_json(const StressCounts& counts) {
  OrderedJson json;
  for (const Stress mode : all_of<Stress>()) {
    json[name_of(mode)] = counts[mode];
  }
  return json;
}

OrderedJson finding_json(const Finding& finding) {
  return {{"id", finding.id},
          {"kind", name_of(finding.kind)},
          {"known", finding.known},
          {"original", finding.original.string()},
          {"case", finding.reduced.string()},
          {"statements", finding.statements},
          {"fails", finding.fails},
          {"runs", finding.runs},
          {"detail", finding.detail},
          {"replay", finding.replay},
          {"index", finding.index},
          {"found_after", finding.found_after},
          {"reduce_seconds", finding.reduce_seconds},
          {"sightings", finding.sightings}};
}

}  // namespace

FamilyTotals Summary::totals() const {
  FamilyTotals all;
  for (const auto& [name, family] : families) {
    all.cases += family.cases;
    all.undetermined += family.undetermined;
  }
  return all;
}

size_t Summary::new_findings() const {
  return std::ranges::count(findings, false, &Finding::known);
}

void write_summary(const Summary& summary, const std::filesystem::path& folder) {
  OrderedJson json{{"format", kSummaryFormat},
                   {"backend", summary.backend},
                   {"versions", summary.versions},
                   {"faults", summary.faults},
                   {"careless", summary.careless},
                   {"seed", summary.seed},
                   {"jobs", summary.jobs},
                   {"cases", summary.totals().cases},
                   {"executions", summary.executions},
                   {"seconds", summary.seconds},
                   {"lost_cases", summary.lost_cases},
                   {"out_of_memory", summary.out_of_memory},
                   {"skipped", summary.skipped},
                   {"undetermined_share", summary.totals().undetermined_share()},
                   {"families", OrderedJson::object()},
                   {"stress", counts_json(summary.stress)},
                   {"stressed_cases", counts_json(summary.stressed_cases)},
                   {"findings", OrderedJson::array()},
                   {"error", summary.error}};
  for (const auto& [name, family] : summary.families) {
    json["families"][name] = {{"cases", family.cases},
                              {"undetermined_share", family.undetermined_share()}};
  }
  for (const Finding& finding : summary.findings) {
    json["findings"].push_back(finding_json(finding));
  }
  write_file(folder / "summary.json",
             json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n");
}

}  // namespace gpufuzz
