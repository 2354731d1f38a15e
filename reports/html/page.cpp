#include <fmt/format.h>

#include <algorithm>

#include "reports/console.h"
#include "reports/escape.h"
#include "reports/html/pictures.h"
#include "reports/html/style.h"
#include "reports/writers.h"

namespace gpufuzz {
namespace {

Markup file_link(const std::filesystem::path& path, const std::string& label) {
  return Markup::element("a", {{"href", escape_path(path.string())}}, label);
}

/// A manifest may hold anything, and only a web address is safe to follow.
Markup web_link(const std::string& url) {
  const bool is_web = url.starts_with("https://") || url.starts_with("http://");
  return is_web ? Markup::element("a", {{"href", url}, {"rel", "noreferrer"}}, url) : url;
}

Markup definition(const std::string& name, Markup value) {
  return value.empty() ? Markup() : tag("dt", name) + tag("dd", std::move(value)) + "\n";
}

/// Nothing if there is no `content`.
Markup section(const char* level, const std::string& heading, Markup content) {
  return content.empty() ? Markup() : tag(level, heading) + std::move(content) + "\n";
}

Markup preformatted(const std::string& text) { return text.empty() ? Markup() : tag("pre", text); }

Markup html_header(const Digest& digest) {
  constexpr std::array kTones{"good", "failing", "broken"};
  Markup items;
  for (const std::string& problem : digest.problems) {
    items += tag("li", tag("b", problem));
  }
  for (size_t i = 0; i < digest.findings.size() && !digest.findings[i].finding.known; ++i) {
    const ShownFinding& shown = digest.findings[i];
    const Markup link = Markup::element(
        "a", {{"class", "id"}, {"href", fmt::format("#finding-{}", i)}}, shown.finding.id);
    items += tag("li", link + (" on " + shown.target + ": " + shown.finding.detail));
  }
  for (const std::string& remark : digest.remarks) {
    items += tag("li", remark);
  }
  return styled("header", kTones[static_cast<size_t>(digest.tone)],
                tag("h1", digest.verdict) + "\n" + tag("p", digest.scope) + "\n" +
                    (items.empty() ? Markup() : tag("ul", items)));
}

/// Whether the order in which its work runs can have a part in its failure.
bool depends_on_order(const Program& program) {
  bool depends = program.settings != Settings();
  for_each_statement(program.statements, [&](const Statement& statement) {
    const Placement* placement = placement_of(statement);
    depends |= is_stress(statement) || (placement != nullptr && placement->stream != 0);
  });
  return depends;
}

Markup html_timeline(const ShownFinding& shown) {
  const Finding& finding = shown.finding;
  if (!shown.race.empty()) {
    return section("h3", "Both accesses, and what really ran", preformatted(shown.race));
  }
  if (!shown.parsed) {
    return {};
  }
  const Program& program = shown.parsed->program;
  const bool of_memory = finding.kind == Kind::Oom || finding.kind == Kind::Leak;
  if (!of_memory && !depends_on_order(program)) {
    return {};
  }
  if (finding.lazy) {
    return tag("p",
               "There is no timeline, because this runtime picks its own order, streams and "
               "frees. The case's launch numbers count from the start of a run.");
  }
  return section(
      "h3", "Timeline",
      of_memory ? live_set_figure(program, finding.memory.granule) : streams_figure(program));
}

Markup html_facts(const ShownFinding& shown) {
  const Finding& finding = shown.finding;
  Markup files = file_link(finding.reduced, "reduced");
  if (finding.original != finding.reduced && !finding.original.empty()) {
    files += ", " + file_link(finding.original, "original");
  }
  for (const Attachment& file : finding.files) {
    files += ", " + file_link(file.path, file.label);
  }
  Markup facts = definition("What", finding.detail) +
                 definition("Rate", tag("b", shown.rate) +
                                        ("; seen in " + counted(finding.sightings, "case"))) +
                 definition("Case", finding.source) + definition("Note", finding.note) +
                 definition("Link", web_link(finding.link));
  for (const auto& [name, value] : shown.traits) {
    facts += definition(name, value);
  }
  return tag("dl", facts + definition("Files", files));
}

Markup html_finding(const ShownFinding& shown, size_t number) {
  const Finding& finding = shown.finding;
  Markup body = tag("summary", styled("span", "id", finding.id) + (" on " + shown.target)) +
                html_facts(shown);
  body += section("h3",
                  shown.parsed ? "The reduced case: " + counted(finding.statements, "statement")
                  : finding.reduced.extension() == ".case" ? "The reduced case"
                                                           : "The command",
                  preformatted(shown.text));
  body += section("h3", "A script that needs no gpufuzz", preformatted(shown.script));
  if (finding.values) {
    body += section("h3", "Expected and actual values", values_figure(*finding.values));
  }
  if (!finding.memory.measured.empty()) {
    body += section("h3", "Memory in use", growth_figure(finding.memory.measured));
  }
  body += html_timeline(shown) + section("h3", "The worker's log", preformatted(shown.log));
  Markup commands;
  for (const auto& [name, command] : shown.commands) {
    commands += definition(name, styled("code", "command", command));
  }
  body += tag("h3", "Commands " + styled("span", "soft", "(a click selects one)")) +
          tag("dl", commands);
  const std::string id = fmt::format("finding-{}", number);
  return finding.known
             ? Markup::element("details", {{"class", "finding"}, {"id", id}}, body)
             : Markup::element("details", {{"class", "finding"}, {"id", id}, {"open", ""}}, body);
}

/// With `links`, the first cell of each row is a folder that has a report of its own.
Markup html_table(const Table& table, bool links = false) {
  if (table.rows.empty()) {
    return {};
  }
  Markup cells;
  for (const std::string& column : table.columns) {
    cells += tag("th", column);
  }
  Markup rows = tag("tr", std::exchange(cells, {}));
  for (const std::vector<std::string>& row : table.rows) {
    for (const std::string& cell : row) {
      const bool is_link = links && &cell == &row.front();
      cells += tag("td", is_link ? file_link(cell + "/", cell) : cell);
    }
    rows += "\n" + tag("tr", std::exchange(cells, {}));
  }
  return styled("div", "wide", tag("table", rows));
}

using LabelledCounts = std::vector<std::pair<std::string, uint64_t>>;

Markup html_counts(const char* title, const LabelledCounts& counts, uint64_t cases) {
  Markup rows;
  for (const auto& [label, count] : counts) {
    const double share =
        static_cast<double>(count) / static_cast<double>(std::max({cases, count, uint64_t{1}}));
    const Markup bar =
        Markup::element("i", {{"style", fmt::format("width:{:.1f}%", 100 * share)}}, {});
    rows += styled("div", count == 0 ? "count amber" : "count",
                   tag("span", label) + bar + tag("span", std::to_string(count))) +
            "\n";
  }
  return rows.empty() ? Markup() : tag("div", tag("h3", title) + styled("div", "counts", rows));
}

Markup html_coverage(const Summary& summary) {
  const Coverage& coverage = summary.coverage;
  const uint64_t cases = summary.totals().cases;
  if (cases == 0) {
    return {};
  }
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
  return styled("p", "soft", "Each figure counts cases.") +
         styled("div", "columns",
                html_counts("Stress that took effect", stress, cases) +
                    html_counts("Elements in an array", sizes, cases) +
                    html_counts("Types", {coverage.dtypes.begin(), coverage.dtypes.end()}, cases) +
                    html_counts("Families", families, cases)) +
         html_counts("Ops", {coverage.ops.begin(), coverage.ops.end()}, cases);
}

Markup html_head(const Digest& digest) {
  return tag(
      "head",
      Markup::leaf("meta", {{"charset", "utf-8"}}) +
          Markup::leaf("meta", {{"http-equiv", "Content-Security-Policy"},
                                {"content", "default-src 'none'; style-src 'unsafe-inline'"}}) +
          Markup::leaf("meta",
                       {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}}) +
          tag("title", "gpufuzz: " + digest.verdict) + tag("style", std::string(kPageStyle)));
}

}  // namespace

std::string html_report(const Digest& digest) {
  Markup fresh;
  Markup known;
  for (size_t i = 0; i < digest.findings.size(); ++i) {
    (digest.findings[i].finding.known ? known : fresh) += html_finding(digest.findings[i], i);
  }
  Markup facts;
  for (const auto& [name, text] : digest.facts) {
    facts += definition(name, text);
  }
  Markup body = html_header(digest);
  body += section("h2", "New findings", std::move(fresh));
  body += section("h2", "Since the previous run", html_table(digest.changes));
  body += section("h2", "Runs", html_table(digest.runs, true));
  body += section("h2", "What was covered", html_coverage(digest.summary));
  body += section("h2", "Known findings", std::move(known));
  body += section("h2", "Replayed cases", html_table(digest.replayed));
  body += section("h2", "Where the time went", html_table(digest.time));
  body +=
      section("h2", "Details", tag("dl", facts)) + styled("p", "soft", "gpufuzz " GPUFUZZ_VERSION);
  return "<!DOCTYPE html>\n" +
         Markup::element("html", {{"lang", "en"}}, html_head(digest) + tag("body", std::move(body)))
             .html();
}

}  // namespace gpufuzz
