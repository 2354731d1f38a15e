#include "harness/triage/explain_schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "harness/triage/memory_report.h"
#include "harness/triage/stacks.h"

namespace gpufuzz::exec {
namespace {

using preload::Record;
using preload::RecordKind;

bool is_caused_by(const Record& record, const Action& action) {
  if (const auto* stall = std::get_if<StallRule>(&action)) {
    return record.kind == RecordKind::kHold && record.index == stall->launch &&
           (stall->stream == preload::kAny || record.stream == stall->stream) &&
           (stall->process == preload::kAny || record.process == stall->process);
  }
  return mode_of(action) != Stress::SmallHeap &&
         record.kind ==
             (mode_of(action) == Stress::Poison ? RecordKind::kPoison : RecordKind::kRefuse);
}

/// Line numbers, offsets and folders change from one checkout to the next.
std::string without_positions(const std::string& frame) {
  static const std::regex position(R"(File |[^ "]*/|, line \d+|:\d+|\+0x[0-9a-f]+)");
  return std::regex_replace(frame, position, "");
}

std::string describe_hit(const Record& record, const std::string& name) {
  if (record.kind == RecordKind::kHold) {
    return fmt::format(
        "must be late: {}{}\n  on {}, queued from", describe_work(name),
        record.bytes != 0 ? " of " + rough_size(record.bytes) : "",
        record.stream == 0 ? "the default stream" : fmt::format("stream {}", record.stream));
  }
  return fmt::format(
      "{}: {} of {}, called from",
      record.kind == RecordKind::kPoison ? "is read before it is written" : "must be refused",
      one_line(name), rough_size(record.bytes));
}

}  // namespace

Explanation explain(const Actions& actions, const Run& failing) {
  const preload::Trace& trace = failing.trace;
  if (actions.size() > kMostDescribedActions) {
    return {
        fmt::format("The schedule has {} actions, too many to describe each.\n", actions.size()),
        {Pattern{{Condition{"action", {name_of(mode_of(actions.front()))}}}}}};
  }
  Explanation explanation;
  for (const Action& action : actions) {
    explanation.text += format_action(action) + "\n";
    auto& conditions = explanation.hits.emplace_back().conditions;
    conditions.push_back({"action", {name_of(mode_of(action))}});
    const auto hit = std::ranges::find_if(
        trace.records, [&](const Record& it) { return it.name != 0 && is_caused_by(it, action); });
    if (hit != trace.records.end()) {
      const std::string name = trace.text(hit->name);
      const std::vector<std::string> stack = host_stack(trace, *hit);
      explanation.text +=
          fmt::format("  {}\n{}", describe_hit(*hit, name), format_stack(stack, "    "));
      conditions.push_back({"at", {as_word(name)}});
      if (!stack.empty()) {
        conditions.push_back({"from", {as_word(without_positions(stack.front()))}});
      }
    }
  }
  return explanation;
}

}  // namespace gpufuzz::exec
