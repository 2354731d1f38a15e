#include "harness/triage/explain_schedule.h"

#include <fmt/format.h>

#include <algorithm>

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
        name_of(mode_of(actions.front()))};
  }
  Explanation explanation;
  for (const Action& action : actions) {
    explanation.text += format_action(action) + "\n";
    explanation.signature += name_of(mode_of(action)) + " ";
    const auto hit = std::ranges::find_if(
        trace.records, [&](const Record& it) { return it.name != 0 && is_caused_by(it, action); });
    if (hit != trace.records.end()) {
      const std::string name = trace.text(hit->name);
      explanation.text += fmt::format("  {}\n{}", describe_hit(*hit, name),
                                      format_stack(host_stack(trace, *hit), "    "));
      explanation.signature += name + " ";
    }
  }
  return explanation;
}

}  // namespace gpufuzz::exec
