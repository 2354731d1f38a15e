#include <algorithm>

#include "harness/run/interrupt.h"
#include "harness/triage/triage.h"

// The part of Triage that tells whether a failure is one more sighting of a bug that it has.
namespace gpufuzz {

namespace {

std::string without_numbers(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  // Python prints a set in another order in each process.
  return text.substr(0, std::min<size_t>(text.find('{'), 160));
}

/// The case without some part of the trigger, if it still fails at about that rate.
std::optional<Repro> failing_rest(const Case& failing, double rate, const Trigger& trigger,
                                  const CaseSubject& subject, const Tester& tester) {
  for (Program& rest : without_parts(failing.program, trigger, subject.backend().accuracy)) {
    Case candidate{{}, failing.warmups, std::move(rest)};
    const auto experiment = subject.prepare(candidate);
    if (experiment && tester.fails_like(*experiment, rate).holds) {
      if (Tally fresh = tester.estimate(*experiment); fresh.fails > 0) {
        return Repro{std::move(candidate), std::move(fresh)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Tester Triage::sorter(CaseSubject& subject, const Failure& failure) const {
  // A step takes a handful of programs, each of which a backend may have to compile.
  const Duration time = std::chrono::seconds(target_.capabilities().pack > 0 ? 120 : 20);
  return {subject, *failure.verdict.kind, Deadline::after(time)};
}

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
  const std::string backend = choice.name();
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

void Triage::narrow(Suspect& suspect, const CaseSubject& subject, const Tester& tester) {
  const CaseCandidates candidates(subject, tester.kind());
  Reducer<Case> reducer(candidates.start_from(suspect.failing), suspect.tally, candidates, tester);
  reducer.raise_rate();
  for (const Pass<Case>& pass : candidates.shrinks({})) {
    // Taking one kind away can make another needless, as when a stall's launch moves.
    while (pass.name == "remove kinds of stress" && reducer.run(pass)) {
    }
  }
  suspect.narrowed = reducer.best();
  suspect.group = features_of(suspect.narrowed.program, subject.backend().lazy);
  suspect.narrowed_rate = reducer.rate();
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
      if (std::ranges::count(bug.groups, suspect.group) > 0) {
        bug.trigger.features = suspect.group;
        return bug;
      }
      bug.trigger.features =
          bug.trigger.features - (Features{Feature::Stall, Feature::Poison} - suspect.group);
      // Further stress is then only one more way to bring the bug out.
      if (bug.trigger.is_specific() && (bug.trigger.features - suspect.group).empty()) {
        return bug;
      }
    }
  }
  return std::nullopt;
}

std::optional<Triage::Bug> Triage::match(Suspect& suspect, CaseSubject& subject,
                                         const Failure& failure) const {
  while (auto bug = next_likely(suspect)) {
    // It counts as this bug only if it passes without any one part of this bug's trigger. If it
    // does not, there is another bug in what is left.
    const Tester tester = sorter(subject, failure);
    auto rest = failing_rest(suspect.failing, suspect.tally.rate(), bug->trigger, subject, tester);
    if (!rest && !tester.expired()) {
      return bug;
    }
    if (!rest && suspect.narrowed_rate > suspect.tally.rate()) {
      // It takes too many runs to see so rare a failure go away.
      const Tester again = sorter(subject, failure);
      rest = failing_rest(suspect.narrowed, suspect.narrowed_rate, bug->trigger, subject, again);
      if (!rest && !again.expired()) {
        return bug;
      }
    }
    if (rest) {
      suspect.failing = std::move(rest->candidate);
      suspect.tally = std::move(rest->tally);
      narrow(suspect, subject, sorter(subject, failure));
    }
    suspect.ruled_out.insert(bug->id);
  }
  return std::nullopt;
}

}  // namespace gpufuzz
