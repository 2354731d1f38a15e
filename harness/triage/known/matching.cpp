#include "harness/triage/known/matching.h"

#include <algorithm>

#include "generators/passes/boosts.h"
#include "harness/triage/known/repair.h"
#include "harness/triage/tester.h"
#include "program/edit.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// A failure that does not come again in this many runs is too rare to test a repair with.
constexpr int64_t kRunsToRepeat = 30;

/// A repaired case runs this many times as often as it took to see the failure again.
constexpr int64_t kRunsPerRepeat = 3;

/// A compiler's error comes from the ops that it fused, in more combinations than a signature can
/// list. Its message tells it from other errors better than they do.
bool goes_by_message(const Bug& bug, const Capabilities& backend) {
  const Signature& signature = bug.signature;
  const auto is_of_size = [](const Pattern& it) {
    return it.find("size") && it.find("size")->low > 1 << 20;
  };
  return backend.compiles() && signature.symptom.kind == Kind::Error &&
         !signature.symptom.message.empty() &&
         std::ranges::none_of(signature.statements, is_of_size);
}

bool is_grosser(const Verdict& failure, const Signature& signature) {
  return signature.symptom.magnitude == Magnitude::Slight && failure.mismatch &&
         magnitude_of(*failure.mismatch) == Magnitude::Gross;
}

bool resembles_program(const Bug& bug, const Program& program, const Verdict& failure,
                       const Capabilities& backend) {
  const Symptom& symptom = bug.signature.symptom;
  // Breaking the contract and failing only when stalled are different bugs.
  const bool is_other_shortage = symptom.kind == Kind::Oom && failure.kind == Kind::Oom &&
                                 symptom_of(failure).message != symptom.message;
  return symptom.describes(failure) && !is_other_shortage &&
         (goes_by_message(bug, backend) || has_signature(program, bug.signature, backend.memory));
}

/// The first failure of the case with another program in its place, if there is one.
std::optional<Verdict> failure_with(Program program, const Case& base, const CaseSubject& subject,
                                    const std::function<Tally(const Experiment&)>& run) {
  Case changed{base.header, base.warmups, std::move(program)};
  const auto experiment = subject.prepare(changed);
  Tally tally = experiment ? run(*experiment) : Tally();
  return tally.fails > 0 ? std::optional(std::move(tally.failure)) : std::nullopt;
}

}  // namespace

bool resembles(const Bug& bug, const Failing& failing, const Capabilities& backend) {
  return resembles_program(bug, failing.program.program, failing.failure, backend);
}

/// Later statements can make a slight error gross, so this looks at the bug's own statements.
bool Matcher::is_slight_at_source(const Bug& bug, const Case& failing) const {
  // What a loop's body computes cannot be output, so each loop gives way to its first pass.
  Program probe = without(failing.program, Features::all() - kSpellings);
  Block& block = probe.statements;
  NameSource names(block);
  for (auto at = block.begin();
       (at = std::ranges::find_if(block, &Statement::is<Loop>)) != block.end();) {
    at->as<Loop>()->passes = 1;
    unroll_loop(block, at - block.begin(), names);
  }
  erase_statements(block, std::not_fn(is_value_statement));
  try {
    const Name last = values_defined(block.back()).front().name;
    block.emplace_back().body = Output{{last}};
    validate(probe);
  } catch (const InvalidProgram&) {
    return false;
  }
  Names sources;
  for (const Site& site : sites_of(probe)) {
    if (std::ranges::any_of(bug.signature.statements,
                            [&](const Pattern& it) { return it.matches(site); })) {
      sources.push_back(site.key);
    }
  }
  // The first wrong output is the one that is judged, and no earlier error has fed into it.
  block.back().body = Output{sources};
  const auto failure = failure_with(probe, failing, subject_, [&](const Experiment& experiment) {
    return Tester(subject_, {Kind::Mismatch}).first_failure(experiment, 1);
  });
  return failure && !is_grosser(*failure, bug.signature);
}

Matcher::Finding Matcher::examine(const Bug& bug, Failing& failing, Deadline deadline) const {
  const Signature& signature = bug.signature;
  const Capabilities& backend = subject_.backend();
  if (goes_by_message(bug, backend)) {
    return Finding::Occurrence;
  }
  const Case& whole = failing.program;
  if (is_grosser(failing.failure, signature) && !is_slight_at_source(bug, whole)) {
    return Finding::NotThisBug;
  }
  // A failure that ends its worker is no race, and costs a restart each time that it comes again.
  const Kind kind = signature.symptom.kind;
  const Tester tester(subject_, signature.symptom, deadline);
  int64_t runs = 1;
  const auto fails_again = [&](const Program& program, int64_t most) {
    return failure_with(program, whole, subject_,
                        [&](const Experiment& experiment) {
                          Tally tally = tester.first_failure(experiment, most);
                          runs = tally.fails > 0 ? std::max(runs, tally.runs) : runs;
                          return tally;
                        })
        .has_value();
  };
  Program program = whole.program;
  if (kind != Kind::Crash && kind != Kind::Hang && !fails_again(program, kRunsToRepeat)) {
    make_stalls_long(program.statements);
    if (program == whole.program || !fails_again(program, kRunsToRepeat)) {
      return Finding::Unproven;
    }
  }
  const int64_t each = runs == 1 ? 2 : kRunsPerRepeat * runs;
  for (const Part& part : parts_of(signature)) {
    if (auto rest = repaired(program, part, backend)) {
      auto failure = failure_with(*rest, whole, subject_, [&](const Experiment& experiment) {
        return repeat(experiment, std::nullopt, [&](const Tally& tally) {
          return tally.fails > 0 || tally.runs >= each || deadline.passed();
        });
      });
      if (failure) {
        failing = {{whole.header, whole.warmups, std::move(*rest)}, std::move(*failure)};
        return Finding::Remainder;
      }
    }
  }
  // Where stress is all that tells a bug from others, a failure that needs more is another bug.
  const Program plain = without_foreign_stress(program, signature);
  const bool suffices = plain == program || fails_again(plain, each);
  if (deadline.passed()) {
    return Finding::Unproven;
  }
  return suffices ? Finding::Occurrence : Finding::NotThisBug;
}

Match Matcher::match(Failing& failing, Deadline deadline) const {
  for (auto bug = bugs_.begin(); bug != bugs_.end();) {
    const Finding finding = resembles(*bug, failing, subject_.backend())
                                ? examine(*bug, failing, deadline)
                                : Finding::NotThisBug;
    if (finding == Finding::Occurrence) {
      return {Match::Result::Known, bug->id};
    }
    if (finding == Finding::Unproven) {
      return {Match::Result::Unproven, bug->id};
    }
    // A remainder can have another symptom, so it is held against every bug again.
    bug = finding == Finding::Remainder ? bugs_.begin() : bug + 1;
  }
  return {};
}

bool Matcher::could_explain(const Case& candidate, const Verdict& failure, size_t lane) const {
  return std::ranges::any_of(bugs_, [&](const Bug& bug) {
    const Signature& signature = bug.signature;
    if (!resembles_program(bug, candidate.program, failure, subject_.backend()) ||
        is_grosser(failure, signature)) {
      return false;
    }
    const Tester tester(subject_, signature.symptom);
    const Program plain = without_foreign_stress(candidate.program, signature);
    return plain == candidate.program ||
           failure_with(plain, candidate, subject_,
                        [&](const Experiment& it) { return tester.first_failure(it, 2, lane); });
  });
}

}  // namespace gpufuzz
