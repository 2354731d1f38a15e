#include "harness/exec/shrink.h"

#include <set>

#include "harness/reduce/chunks.h"

namespace gpufuzz::exec {
namespace {

using preload::Record;
using preload::RecordKind;

/// Two needed holds among 65,536 take about 80 candidates.
constexpr int kMostCandidates = 150;

class Shrinker {
 public:
  Shrinker(Failure& failure, const Trial& trial, Standard standard)
      : best_(failure), trial_(trial), standard_(standard) {}

  void drop_actions() {
    minimise(best_.actions, [&](const Actions& rest) { return accept(rest); });
  }

  void narrow_poison(size_t index) {
    const auto narrowed = [&](uint64_t first, uint64_t last) {
      Actions candidate = best_.actions;
      std::get<PoisonRule>(candidate[index]).first = first;
      std::get<PoisonRule>(candidate[index]).last = last;
      return accept(candidate);
    };
    while (true) {
      const PoisonRule rule = std::get<PoisonRule>(best_.actions[index]);
      const uint64_t last = std::min(rule.last, best_.run.counts.fresh_blocks);
      const uint64_t middle = rule.first + (last - std::min(last, rule.first)) / 2;
      if (rule.first == rule.last ||
          !(narrowed(rule.first, middle) || (middle < last && narrowed(middle + 1, last)))) {
        return;
      }
    }
  }

  /// A hold delays the rest of its stream, so the failure stays until the hold has passed the
  /// launch that matters.
  void move_hold_back(size_t index) {
    const StallRule hold = std::get<StallRule>(best_.actions[index]);
    if (hold.launch == preload::kAny) {
      return;
    }
    uint64_t works = hold.launch;
    for (uint64_t too_late = last_launch_behind(hold) + 1; works + 1 < too_late;) {
      Actions candidate = best_.actions;
      const uint64_t middle = works + (too_late - works) / 2;
      std::get<StallRule>(candidate[index]).launch = middle;
      (accept(candidate) ? works : too_late) = middle;
    }
  }

 private:
  /// The one place that runs a candidate and keeps it.
  bool accept(const Actions& candidate) {
    if (candidate.empty() || tried_.size() >= kMostCandidates ||
        !tried_.insert(format_schedule({{}, candidate})).second) {
      return false;
    }
    for (int failures = 0, passes = 0; passes < standard_.passes;) {
      std::optional<Run> run = trial_(candidate);
      if (!run) {
        ++passes;
      } else if (++failures == standard_.failures) {
        best_ = {candidate, std::move(*run)};
        return true;
      }
    }
    return false;
  }

  uint64_t last_launch_behind(const StallRule& hold) const {
    uint64_t last = hold.launch;
    for (const Record& record : best_.run.trace.records) {
      if (record.kind == RecordKind::kBehind && record.stream == hold.stream &&
          (hold.process == preload::kAny || record.process == hold.process) &&
          record.index == last + 1) {
        ++last;
      }
    }
    return last;
  }

  Failure& best_;
  const Trial& trial_;
  Standard standard_;
  std::set<std::string> tried_;
};

}  // namespace

Actions pin_holds(const Failure& failure) {
  Actions pinned;
  Actions others;
  bool until_blocked = true;
  for (const Action& action : failure.actions) {
    if (const auto* rule = std::get_if<StallRule>(&action)) {
      until_blocked = rule->until_blocked;
    } else {
      others.push_back(action);
    }
  }
  const bool several_processes = failure.run.counts.processes > 1;
  for (const Record& record : failure.run.trace.records) {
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

void shrink(Failure& failure, const Trial& trial, Standard standard) {
  Shrinker shrinker(failure, trial, standard);
  shrinker.drop_actions();
  for (size_t i = 0; i < failure.actions.size(); ++i) {
    if (std::holds_alternative<PoisonRule>(failure.actions[i])) {
      shrinker.narrow_poison(i);
    } else if (std::holds_alternative<StallRule>(failure.actions[i])) {
      shrinker.move_hold_back(i);
    }
  }
}

}  // namespace gpufuzz::exec
