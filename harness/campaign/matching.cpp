#include <algorithm>

#include "harness/campaign/triage.h"

// The part of Triage that tells whether a failure is one more sighting of a bug that it has.
namespace gpufuzz {

namespace {

std::string without_numbers(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text.substr(0, 160);
}

}  // namespace

std::string Triage::message_of(const Case& reduced) {
  const std::string prefix = name_of(Kind::Error) + ": ";
  const auto& notes = reduced.header.notes;
  return !notes.empty() && notes[0].starts_with(prefix)
             ? without_numbers(notes[0].substr(prefix.size()))
             : "";
}

void Triage::add_known(const ManifestRow& row, const Case& known) {
  // A case that needs a planted fault, or a careless user, must not excuse a real bug.
  const TargetChoice choice = row.choice.over(TargetChoice::of(known.header));
  const Header here = target_.header();
  const std::string backend = choice.backend.empty() ? "builtin" : choice.backend;
  if (!row.expect || (backend != here.backend && backend != runtime_of(here.backend)) ||
      !std::ranges::includes(here.faults, choice.faults.value_or(Names())) ||
      (choice.careless && !here.careless) || (choice.require_eviction && !here.require_eviction)) {
    return;
  }
  const Trigger trigger = trigger_of(known.program, target_.capabilities().lazy);
  bugs_.push_back({finding_id(target_.name(), *row.expect, trigger),
                   *row.expect,
                   trigger,
                   {trigger.features},
                   known,
                   row,
                   message_of(known)});
}

void Triage::narrow(Suspect& suspect, const Tester& tester) {
  Reducer reducer(suspect.failing, suspect.tally, tester);
  reducer.isolate();
  suspect.failing = reducer.best();
  reducer.raise_rate();
  suspect.group = reducer.keep_needed_features();
  suspect.narrowed = reducer.best();
}

std::optional<Triage::Bug> Triage::next_likely(const Suspect& suspect) const {
  const Verdict& failure = suspect.tally.failure;
  const std::lock_guard lock(mutex_);
  for (Bug bug : bugs_) {
    if (bug.kind != failure.kind || suspect.ruled_out.contains(bug.id)) {
      continue;
    }
    // Many programs lead to one error, which its message tells from others better than their ops.
    if (bug.kind == Kind::Error && !bug.message.empty()) {
      bug.trigger = {bug.trigger.features - kSpellings};
      if (bug.message == without_numbers(failure.detail)) {
        return bug;
      }
    } else if (could_trigger(suspect.failing.program, bug.trigger)) {
      // Where ops or calls tell the bug, further stress is only one more way to bring it out.
      const bool specific = !bug.trigger.ops.empty() || !bug.trigger.calls.empty();
      if (std::ranges::count(bug.groups, suspect.group) > 0) {
        bug.trigger.features = suspect.group;
        return bug;
      }
      bug.trigger.features =
          bug.trigger.features - (Features{Feature::Stall, Feature::Poison} - suspect.group);
      if (specific && (bug.trigger.features - suspect.group).empty()) {
        return bug;
      }
    }
  }
  return std::nullopt;
}

std::optional<Triage::Bug> Triage::match(Suspect& suspect, const Tester& tester) const {
  while (auto bug = next_likely(suspect)) {
    // It counts as this bug only if it passes without any one part of this bug's trigger. If it
    // does not, there is another bug in what is left.
    const auto still_fails = [&](Program& rest) {
      Case candidate{{}, suspect.failing.warmups, std::move(rest)};
      const auto trial = tester.prepare(candidate);
      const Tally fresh = trial && tester.fails_like(*trial, suspect.tally.rate())
                              ? tester.estimate(*trial)
                              : Tally{};
      if (fresh.fails > 0) {
        suspect.failing = std::move(candidate);
        suspect.tally = fresh;
      }
      return fresh.fails > 0;
    };
    std::vector<Program> rests =
        without_parts(suspect.failing.program, bug->trigger, tester.backend().accuracy);
    if (std::ranges::any_of(rests, still_fails)) {
      narrow(suspect, tester);
    } else if (!tester.expired()) {
      return bug;
    }
    suspect.ruled_out.insert(bug->id);
  }
  return std::nullopt;
}

}  // namespace gpufuzz
