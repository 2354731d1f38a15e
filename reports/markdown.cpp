#include <fmt/format.h>

#include "reports/console.h"
#include "reports/escape.h"
#include "reports/writers.h"

namespace gpufuzz {
namespace {

/// No section grows past this by more than one item, and there are eight of them.
constexpr size_t kSectionBytes = 100 << 10;

template <class Item, class Format>
std::string markdown_items(const std::vector<Item>& items, Format format) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (text.size() > kSectionBytes) {
      return text + fmt::format("\nreport.html has {} more.\n", items.size() - i);
    }
    text += format(items[i]);
  }
  return text;
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) {
    row.append(" ").append(escape_markdown(cell)).append(" |");
  }
  return row + "\n";
}

std::string markdown_table(const char* title, const Table& table) {
  return table.rows.empty()
             ? ""
             : fmt::format("\n## {}\n\n", title) + markdown_row(table.columns) +
                   markdown_row(std::vector<std::string>(table.columns.size(), "---")) +
                   markdown_items(table.rows, markdown_row);
}

std::string markdown_finding(const ShownFinding& shown) {
  const Finding& finding = shown.finding;
  if (finding.known) {
    return "";
  }
  std::string text =
      fmt::format("\n## {} on {}\n\n- What: {}\n- {}{}, seen {}\n", escape_markdown(finding.id),
                  escape_markdown(shown.target), escape_markdown(finding.detail),
                  describe_length(finding), shown.rate, counted(finding.sightings, "time"));
  for (const auto& [name, value] :
       {NamedText{"Case", finding.source}, NamedText{"Note", finding.note},
        NamedText{"Link", finding.link}}) {
    text += value.empty() ? "" : fmt::format("- {}: {}\n", name, escape_markdown(value));
  }
  for (const auto& [name, value] : shown.traits) {
    text += fmt::format("- {}: {}\n", name, escape_markdown(value));
  }
  text += shown.race.empty() ? "" : "\n" + fenced(shown.race);
  text += "\n" + fenced(shown.text) + "\n" + fenced(finding.replay);
  return text + (shown.log.empty() ? "" : "\nThe worker's log:\n\n" + fenced(shown.log));
}

}  // namespace

std::string markdown_report(const Digest& digest) {
  const Summary& summary = digest.summary;
  std::string text = "# gpufuzz: " + digest.verdict + "\n\n" + escape_markdown(digest.scope) + "\n";
  text += digest.problems.empty() && digest.remarks.empty() ? "" : "\n";
  text += markdown_items(digest.problems, [](const std::string& problem) {
    return "- **Problem:** " + escape_markdown(problem) + "\n";
  });
  text += markdown_items(digest.remarks, [](const std::string& remark) {
    return "- Remark: " + escape_markdown(remark) + "\n";
  });
  text += markdown_items(digest.findings, markdown_finding);

  Table known{{"Finding", "On", "Rate", "Seen", "Avoided", "Case", "Note", "Link"}};
  for (const ShownFinding& shown : digest.findings) {
    if (const Finding& finding = shown.finding; finding.known) {
      known.rows.push_back({finding.id, shown.target, shown.rate, std::to_string(finding.sightings),
                            std::to_string(finding.avoided),
                            finding.source.empty() ? finding.reduced.string() : finding.source,
                            finding.baseline ? describe_baseline(*finding.baseline) : finding.note,
                            finding.link});
    }
  }
  Table stress{{"Stress mode", "Cases in which it took effect", "Times"}};
  for (const Stress mode : summary.modes.values()) {
    stress.rows.push_back({name_of(mode), std::to_string(summary.stressed_cases[mode]),
                           std::to_string(summary.stress[mode])});
  }
  return text + markdown_table("Since the previous run", digest.changes) +
         markdown_table("Runs", digest.runs) + markdown_table("Known findings", known) +
         markdown_table("Replayed cases", digest.replayed) + markdown_table("Stress", stress) +
         markdown_table("Time", digest.time);
}

}  // namespace gpufuzz
