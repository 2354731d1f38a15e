#include "reports/summary.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "program/files.h"
#include "reports/writers.h"

namespace gpufuzz {

double TimeSpent::total() const { return std::accumulate(seconds_.begin(), seconds_.end(), 0.0); }

void TimeSpent::add(const TimeSpent& more) {
  std::ranges::transform(seconds_, more.seconds_, seconds_.begin(), std::plus());
}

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

size_t Summary::failures() const {
  return new_findings() + std::ranges::count_if(replayed, [](const Replayed& row) {
           return row.outcome == Replayed::Outcome::Failed && row.finding.empty();
         });
}

std::string Summary::label() const { return label_of(backend, faults, careless); }

std::string label_of(const std::string& backend, const std::vector<std::string>& faults,
                     bool careless) {
  return backend + (faults.empty() ? "" : " with the fault " + join(faults, ",")) +
         (careless ? ", careless" : "");
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

void write_summary(const Summary& summary, const std::filesystem::path& folder) {
  write_progress(summary, folder);
  const Digest digest(summary, folder);
  write_file(folder / "report.html", html_report(digest));
  write_file(folder / "summary.md", markdown_report(digest));
  write_file(folder / "junit.xml", junit_report(digest));
  write_file(folder / "findings.csv", csv_report(digest));
}

}  // namespace gpufuzz
