#include "harness/reduce/schedule_candidates.h"

#include <algorithm>
#include <bit>

namespace gpufuzz::exec {
namespace {

using preload::Record;
using preload::RecordKind;

/// Two needed stalls among 65,536 take about 80 candidates. A schedule that needs many more than
/// that would take hours.
constexpr int kMostDeletions = 150;

/// Item k of action i takes a step of 2^k, for as many k as a count of launches or blocks has bits.
constexpr size_t kStepSizes = 32;

/// Changes one action by a step, and returns whether the step stays within what the run did.
using Step = bool (*)(Action& action, uint64_t step, const Run& failing);

bool poison_later_blocks(Action& action, uint64_t step, const Run& failing) {
  auto* rule = std::get_if<PoisonRule>(&action);
  return rule != nullptr &&
         (rule->first += step) <= std::min(rule->last, failing.counts.fresh_blocks);
}

bool poison_fewer_blocks(Action& action, uint64_t step, const Run& failing) {
  auto* rule = std::get_if<PoisonRule>(&action);
  if (rule == nullptr) {
    return false;
  }
  // A rule without an end reaches one past the blocks, so that the smallest step gives it an end.
  const uint64_t end = std::min(rule->last, failing.counts.fresh_blocks + 1);
  rule->last = end - step;
  return end >= rule->first + step;
}

/// A stall delays the rest of its stream, so the failure stays until the stall has passed the
/// launch that matters.
bool stall_later_launch(Action& action, uint64_t step, const Run& failing) {
  auto* stall = std::get_if<StallRule>(&action);
  if (stall == nullptr || stall->launch == preload::kAny) {
    return false;
  }
  uint64_t last_delayed = stall->launch;
  for (const Record& record : failing.trace.records) {
    if (record.kind == RecordKind::kBehind && record.stream == stall->stream &&
        (stall->process == preload::kAny || record.process == stall->process) &&
        record.index == last_delayed + 1) {
      ++last_delayed;
    }
  }
  return (stall->launch += step) <= last_delayed;
}

Pass<Actions> bisection(std::string_view name, Step take) {
  return {name, Sweep::Bisection, [take](const Best<Actions>& best) -> Proposals<Actions> {
            if (best.candidate.size() > kMostDescribedActions || !best.failure.command) {
              return {};
            }
            return {best.candidate.size() * kStepSizes, [take, &best](size_t item, size_t) {
                      Actions moved = best.candidate;
                      const bool fits =
                          take(moved[item / kStepSizes], uint64_t{1} << item % kStepSizes,
                               *best.failure.command);
                      return fits ? std::optional(moved) : std::nullopt;
                    }};
          }};
}

}  // namespace

std::string ScheduleCandidates::text_of(const Actions& candidate) const {
  return format_schedule({{}, candidate});
}

Candidates<Actions>::Passes ScheduleCandidates::shrinks(const Actions& /*best*/) const {
  const auto drop_actions = [this](const Best<Actions>& best) -> Proposals<Actions> {
    return {best.candidate.size(), [this, &best](size_t first, size_t last) {
              if (last - first == best.candidate.size() || ++deletions_ > kMostDeletions) {
                return std::optional<Actions>();
              }
              Actions rest = best.candidate;
              rest.erase(rest.begin() + first, rest.begin() + last);
              return std::optional(rest);
            }};
  };
  return {{"drop actions", Sweep::Chunks, drop_actions},
          bisection("poison later blocks", poison_later_blocks),
          bisection("poison fewer blocks", poison_fewer_blocks),
          bisection("stall a later launch", stall_later_launch)};
}

Actions pin_stalls(const Actions& actions, const Run& run) {
  Actions pinned;
  Actions others;
  bool until_blocked = true;
  for (const Action& action : actions) {
    if (const auto* rule = std::get_if<StallRule>(&action)) {
      until_blocked = rule->until_blocked;
    } else {
      others.push_back(action);
    }
  }
  const bool several_processes = run.counts.processes > 1;
  for (const Record& record : run.trace.records) {
    if (record.kind == RecordKind::kHold &&
        pinned.size() + others.size() < preload::kMaxStallRules) {
      pinned.emplace_back(StallRule{.microseconds = static_cast<uint32_t>(record.amount),
                                    .until_blocked = until_blocked,
                                    .process = several_processes ? record.process : preload::kAny,
                                    .stream = record.stream,
                                    .launch = record.index});
    }
  }
  pinned.insert(pinned.end(), others.begin(), others.end());
  return pinned;
}

}  // namespace gpufuzz::exec
