#include <algorithm>

#include "reports/escape.h"
#include "reports/writers.h"

namespace gpufuzz {

std::string csv_report(const Digest& digest) {
  std::string text =
      "id,kind,known,target,statements,fails,runs,sightings,case,original,detail,replay,source,"
      "link,note\n";
  for (const ShownFinding& shown : digest.findings) {
    const Finding& finding = shown.finding;
    std::vector<std::string> cells{finding.id,
                                   name_of(finding.kind),
                                   finding.known ? "true" : "false",
                                   shown.target,
                                   std::to_string(finding.statements),
                                   std::to_string(finding.fails),
                                   std::to_string(finding.runs),
                                   std::to_string(finding.sightings),
                                   finding.reduced.string(),
                                   finding.original.string(),
                                   finding.detail,
                                   finding.replay,
                                   finding.source,
                                   finding.link,
                                   finding.note};
    std::ranges::transform(cells, cells.begin(), printable);
    text += format_csv_row(cells, ',');
  }
  return text;
}

}  // namespace gpufuzz
