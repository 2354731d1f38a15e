#include <fmt/format.h>

#include "reports/markup.h"
#include "reports/writers.h"

namespace gpufuzz {
namespace {

class JunitSuite {
 public:
  /// `result` is "failure", "error", "skipped", or empty for a pass.
  void add(const std::string& group, const std::string& name, const std::string& result,
           const std::string& message, const std::string& body = "") {
    ++tests_;
    ++counts_[result];
    // Viewers group tests by name, so two of one name would be shown as one.
    const int repeat = ++names_[{group, name}];
    const Markup outcome = result.empty()
                               ? tag("system-out", message)
                               : Markup::element(result.c_str(), {{"message", message}}, body);
    cases_ +=
        "\n" + Markup::element("testcase",
                               {{"classname", group},
                                {"name", name + (repeat > 1 ? fmt::format(" ({})", repeat) : "")}},
                               outcome);
  }

  std::string text(double seconds) {
    const std::string tests = std::to_string(tests_);
    const std::string failures = std::to_string(counts_["failure"]);
    const std::string errors = std::to_string(counts_["error"]);
    const std::string time = fmt::format("{:.3f}", seconds);
    const Markup suite = Markup::element("testsuite",
                                         {{"name", "gpufuzz"},
                                          {"tests", tests},
                                          {"failures", failures},
                                          {"errors", errors},
                                          {"time", time},
                                          {"skipped", std::to_string(counts_["skipped"])}},
                                         cases_ + "\n");
    return Markup::element("testsuites",
                           {{"name", "gpufuzz"},
                            {"tests", tests},
                            {"failures", failures},
                            {"errors", errors},
                            {"time", time}},
                           suite)
        .xml();
  }

 private:
  Markup cases_;
  size_t tests_ = 0;
  std::map<std::string, size_t> counts_;
  std::map<std::pair<std::string, std::string>, int> names_;
};

std::string junit_body(const ShownFinding& shown) {
  const Finding& finding = shown.finding;
  std::string body = finding.detail + "\n" + shown.rate + "\n";
  body += finding.note.empty() ? "" : finding.note + "\n";
  body += finding.link.empty() ? "" : finding.link + "\n";
  for (const auto& [name, text] : shown.traits) {
    body.append(name).append(": ").append(text).append("\n");
  }
  body += "\n" + shown.text + "\n" + finding.replay + "\n";
  return body + (shown.log.empty() ? "" : "\nThe worker's log:\n" + shown.log);
}

}  // namespace

std::string junit_report(const Digest& digest) {
  using Outcome = Replayed::Outcome;
  const Summary& summary = digest.summary;
  JunitSuite suite;
  for (const ShownFinding& shown : digest.findings) {
    const Finding& finding = shown.finding;
    suite.add(shown.target, finding.id + (finding.source.empty() ? "" : " " + finding.source),
              summary.role == Role::Canary ? ""
              : finding.known              ? "skipped"
                                           : "failure",
              (finding.known ? "known: " : "") + finding.detail, junit_body(shown));
  }
  for (const Replayed& row : summary.replayed) {
    if (row.finding.empty()) {
      suite.add(
          row.target, row.source,
          row.outcome == Outcome::Failed    ? "failure"
          : row.outcome == Outcome::Skipped ? "skipped"
                                            : "",
          name_of(row.outcome) + ": " + row.detail + (row.note.empty() ? "" : "; " + row.note));
    }
  }
  for (const std::string& problem : digest.problems) {
    suite.add("gpufuzz", "the environment", "error", problem, problem);
  }
  for (const Summary& run :
       summary.role == Role::Merge ? std::span(summary.parts) : std::span(&summary, 1)) {
    if (problem_of(run).empty()) {
      suite.add(run.label(), "the " + name_of(run.role) + " ran to its end", "",
                describe_run(run) + ": " + std::to_string(run.totals().cases) + " cases");
    }
  }
  for (const auto& [name, count] :
       {std::pair{"lost", summary.lost_cases}, {"unsorted", summary.unsorted_cases}}) {
    if (count > 0) {
      suite.add(summary.label(), std::string(name) + " cases", "skipped",
                fmt::format("{} {}", count, name), join(digest.remarks, "\n"));
    }
  }
  return suite.text(summary.seconds);
}

}  // namespace gpufuzz
