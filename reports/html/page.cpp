#include <fmt/format.h>

#include <algorithm>

#include "reports/console.h"
#include "reports/escape.h"
#include "reports/html/pictures.h"
#include "reports/html/style.h"
#include "reports/writers.h"

namespace gpufuzz {
namespace {

std::string element(const char* tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escape_markup(text));
}

std::string file_link(const std::filesystem::path& path, const std::string& label) {
  return fmt::format(R"(<a href="{}">{}</a>)", escape_path(path.string()), escape_markup(label));
}

/// A manifest may hold anything, and only a web address is safe to follow.
std::string web_link(const std::string& url) {
  const bool is_web = url.starts_with("https://") || url.starts_with("http://");
  return is_web ? fmt::format(R"(<a href="{0}" rel="noreferrer">{0}</a>)", escape_markup(url))
                : escape_markup(url);
}

/// `value` is markup.
std::string definition(const std::string& name, const std::string& value) {
  return value.empty() ? "" : element("dt", name) + "<dd>" + value + "</dd>\n";
}

std::string html_header(const Digest& digest) {
  constexpr auto kTones = spelled("good", "failing", "broken");
  std::string items;
  for (const std::string& problem : digest.problems) {
    items += "<li>" + element("b", problem) + "</li>\n";
  }
  for (size_t i = 0; i < digest.findings.size() && !digest.findings[i].finding.known; ++i) {
    const ShownFinding& shown = digest.findings[i];
    items += fmt::format("<li><a class=\"id\" href=\"#finding-{}\">{}</a> on {}: {}</li>\n", i,
                         escape_markup(shown.finding.id), escape_markup(shown.target),
                         escape_markup(shown.finding.detail));
  }
  for (const std::string& remark : digest.remarks) {
    items += element("li", remark) + "\n";
  }
  return fmt::format("<header class=\"{}\">{}\n{}\n{}</header>\n",
                     kTones[static_cast<size_t>(digest.tone)], element("h1", digest.verdict),
                     element("p", digest.scope), items.empty() ? "" : "<ul>" + items + "</ul>");
}

std::string html_pictures(const ShownFinding& shown) {
  const Finding& finding = shown.finding;
  std::string text;
  if (finding.values) {
    text += "<h3>Expected and actual values</h3>\n" + values_figure(*finding.values);
  }
  const bool of_memory = finding.kind == Kind::Oom || finding.kind == Kind::Leak;
  if (!finding.memory.measured.empty()) {
    text += "<h3>Memory in use</h3>\n" + growth_figure(finding.memory.measured);
  }
  if (!shown.race.empty()) {
    text += "<h3>Both accesses, and what really ran</h3>\n" + element("pre", shown.race) + "\n";
  } else if (finding.lazy) {
    text += element("p",
                    "There is no timeline, because this runtime picks its own order, streams and "
                    "frees. The case's launch numbers count from the start of a run.");
  } else if (shown.parsed) {
    text += "<h3>Timeline</h3>\n";
    text += of_memory ? live_set_figure(shown.parsed->program, finding.memory.granule)
                      : streams_figure(shown.parsed->program);
  }
  return text;
}

std::string html_finding(const ShownFinding& shown, size_t number) {
  const Finding& finding = shown.finding;
  std::vector<std::string> files{file_link(finding.reduced, "reduced")};
  if (finding.original != finding.reduced && !finding.original.empty()) {
    files.push_back(file_link(finding.original, "original"));
  }
  for (const Attachment& file : finding.files) {
    files.push_back(file_link(file.path, file.label));
  }
  std::string text = fmt::format(
      "<details class=\"finding\" id=\"finding-{}\"{}><summary><span class=\"id\">{}</span> on "
      "{}</summary>\n",
      number, finding.known ? "" : " open", escape_markup(finding.id), escape_markup(shown.target));
  text += "<dl>" + definition("What", escape_markup(finding.detail)) +
          definition("Rate",
                     element("b", shown.rate) + "; seen in " + counted(finding.sightings, "case")) +
          definition("Case", escape_markup(finding.source)) +
          definition("Note", escape_markup(finding.note)) +
          definition("Link", web_link(finding.link));
  for (const auto& [name, value] : shown.traits) {
    text += definition(name, escape_markup(value));
  }
  text += definition("Files", join(files)) + "</dl>\n";
  text += element("h3", shown.parsed || shown.race.empty()
                            ? "The reduced case: " + counted(finding.statements, "statement")
                            : "The command") +
          element("pre", shown.text) + "\n" + html_pictures(shown);
  if (!shown.log.empty()) {
    text += "<h3>The worker's log</h3>" + element("pre", shown.log) + "\n";
  }
  text += "<h3>Commands <span class=\"soft\">(a click selects one)</span></h3><dl>\n";
  for (const auto& [name, command] : shown.commands) {
    text += definition(name, "<code class=\"command\">" + escape_markup(command) + "</code>");
  }
  return text + "</dl></details>\n";
}

/// With `links`, the first cell of each row is a folder that has a report of its own.
std::string html_table(const Table& table, bool links) {
  std::string text = "<div class=\"wide\"><table><tr>";
  for (const std::string& column : table.columns) {
    text += element("th", column);
  }
  for (const std::vector<std::string>& row : table.rows) {
    text += "</tr>\n<tr>";
    for (const std::string& cell : row) {
      const bool is_link = links && &cell == &row.front();
      text += is_link ? "<td>" + file_link(cell + "/", cell) + "</td>" : element("td", cell);
    }
  }
  return text + "</tr></table></div>\n";
}

using LabelledCounts = std::vector<std::pair<std::string, uint64_t>>;

std::string html_counts(const char* title, const LabelledCounts& counts, uint64_t cases) {
  std::string rows;
  for (const auto& [label, count] : counts) {
    const double share =
        static_cast<double>(count) / static_cast<double>(std::max({cases, count, uint64_t{1}}));
    rows += fmt::format(
        "<div class=\"count{}\">{}<i style=\"width:{:.1f}%\"></i><span>{}</span></div>\n",
        count == 0 ? " amber" : "", element("span", label), 100 * share, count);
  }
  return rows.empty()
             ? ""
             : "<div>" + element("h3", title) + "<div class=\"counts\">" + rows + "</div></div>\n";
}

std::string html_coverage(const Summary& summary) {
  const Coverage& coverage = summary.coverage;
  const uint64_t cases = summary.totals().cases;
  LabelledCounts stress;
  LabelledCounts sizes;
  LabelledCounts families;
  for (const Stress mode : summary.modes.values()) {
    stress.emplace_back(name_of(mode), summary.stressed_cases[mode]);
  }
  for (const auto& [fewest, count] : coverage.sizes) {
    sizes.emplace_back(describe_size_class(fewest), count);
  }
  for (const auto& [name, family] : summary.families) {
    families.emplace_back(name, family.cases);
  }
  return "<h2>What was covered</h2><p class=\"soft\">Each figure counts cases.</p>\n<div "
         "class=\"columns\">" +
         html_counts("Stress that took effect", stress, cases) +
         html_counts("Elements in an array", sizes, cases) +
         html_counts("Types", {coverage.dtypes.begin(), coverage.dtypes.end()}, cases) +
         html_counts("Families", families, cases) + "</div>" +
         html_counts("Ops", {coverage.ops.begin(), coverage.ops.end()}, cases);
}

}  // namespace

std::string html_report(const Digest& digest) {
  std::string page = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
)";
  page += element("title", "gpufuzz: " + digest.verdict) + "\n<style>";
  page.append(kPageStyle).append("</style></head><body>\n").append(html_header(digest));
  std::array<std::string, 2> findings;
  for (size_t i = 0; i < digest.findings.size(); ++i) {
    findings[digest.findings[i].finding.known ? 1 : 0] += html_finding(digest.findings[i], i);
  }
  page += findings[0].empty() ? "" : "<h2>New findings</h2>\n" + findings[0];
  page += digest.changes.rows.empty()
              ? ""
              : "<h2>Since the previous run</h2>\n" + html_table(digest.changes, false);
  page += digest.runs.rows.empty() ? "" : "<h2>Runs</h2>\n" + html_table(digest.runs, true);
  page += digest.summary.totals().cases == 0 ? "" : html_coverage(digest.summary);
  page += findings[1].empty() ? "" : "<h2>Known findings</h2>\n" + findings[1];
  page += digest.replayed.rows.empty()
              ? ""
              : "<h2>Replayed cases</h2>\n" + html_table(digest.replayed, false);
  page += digest.time.rows.empty()
              ? ""
              : "<h2>Where the time went</h2>\n" + html_table(digest.time, false);
  page += "<h2>Details</h2><dl>\n";
  for (const auto& [name, text] : digest.facts) {
    page += definition(name, escape_markup(text));
  }
  return page + "</dl><p class=\"soft\">gpufuzz " GPUFUZZ_VERSION "</p></body></html>\n";
}

}  // namespace gpufuzz
