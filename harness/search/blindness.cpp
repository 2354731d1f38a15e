#include "harness/search/blindness.h"

#include <fmt/format.h>

#include "generators/passes/features.h"
#include "reports/console.h"

namespace gpufuzz {
namespace {

/// In this many cases that have it, a mode that works is all but sure to take effect. Most do so in
/// half of their cases or more, but whether a collection falls due depends on the arrays' sizes.
uint64_t ample_cases(Stress mode) {
  return mode == Stress::LazyGc || mode == Stress::TinyNursery ? 1000 : 40;
}

std::string why_no_values(const Summary& summary) {
  const uint64_t cases = summary.totals().cases;
  if (cases == summary.lost_cases + summary.out_of_memory) {
    return "no case ran to its end";
  }
  if (2 * (summary.unanswered + summary.out_of_memory) <= cases) {
    return "";
  }
  // A lost case is among the unanswered ones.
  const uint64_t lost = std::min(summary.lost_cases, summary.unanswered);
  return fmt::format(
      "most cases gave no values to compare: of {}, {} were rejected or ended their worker, {} "
      "were lost and {} ran out of memory",
      cases, summary.unanswered - lost, lost, summary.out_of_memory);
}

std::string why_no_stress(const Summary& summary, const Sight& sight, bool in_ample_cases) {
  for (const Stress mode : (summary.modes | sight.named_modes).values()) {
    const uint64_t planned = sight.planned_cases[mode];
    if (summary.stress[mode] == 0 &&
        (in_ample_cases ? planned >= ample_cases(mode) : sight.named_modes.has(mode))) {
      return fmt::format("the stress mode {} never took effect in the {} that had it",
                         name_of(mode), counted(planned, "case"));
    }
  }
  return "";
}

std::string cause_of_blindness(const Summary& summary, const Sight& sight) {
  if (std::string why = why_no_stress(summary, sight, false); summary.new_findings() > 0) {
    return why;  // The finding may have ended the run early, or be what spoilt its cases.
  }
  for (std::string why : {why_no_values(summary), why_no_stress(summary, sight, false),
                          why_no_stress(summary, sight, true)}) {
    if (!why.empty()) {
      return why;
    }
  }
  if (const double share = summary.totals().undetermined_share(); share > 0.5) {
    return fmt::format("{:.0f}% of the elements were undetermined, so any value would pass",
                       100 * share);
  }
  if (2 * sight.stuck_seconds > summary.seconds) {
    return fmt::format(
        "a worker had not answered for {:.0f} s when the time ran out; raise --reduce-time to see "
        "whether it hangs",
        sight.stuck_seconds);
  }
  if (const uint64_t cases = summary.totals().cases; cases < sight.fewest_cases) {
    return fmt::format("it ran only {}, and --min-cases asks for {}", counted(cases, "case"),
                       sight.fewest_cases);
  }
  if (sight.novel_unsorted > 0) {
    return fmt::format(
        "there was no time to confirm {} unlike any known bug; see the .unsorted.case files",
        counted(sight.novel_unsorted, "failure"));
  }
  return "";
}

}  // namespace

std::string blindness_of(const Summary& summary, const Sight& sight) {
  const std::string cause = cause_of_blindness(summary, sight);
  return cause.empty() ? "" : "the run was blind, and could not have seen a bug: " + cause;
}

StressModes modes_of(const Program& program) {
  StressModes modes;
  // A mode and the feature that it adds have one name.
  for (const Feature feature : features_of(program).values()) {
    if (const auto mode = find_named<Stress>(name_of(feature))) {
      modes.insert(*mode);
    }
  }
  return modes;
}

}  // namespace gpufuzz
