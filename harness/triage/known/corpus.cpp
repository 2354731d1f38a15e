#include "harness/triage/known/corpus.h"

#include <algorithm>

#include "harness/triage/known/generalise.h"

namespace gpufuzz {
namespace {

constexpr size_t kLongestReduced = 20;

/// A case that needs a planted fault, or a careless user, must not excuse a real bug.
bool applies_to(const KnownCase& known, const Target& target) {
  const TargetChoice choice = known.row.choice.over(TargetChoice::of(known.stored.header));
  const Header here = target.header();
  const std::string backend = choice.name();
  return known.row.expect && (backend == here.backend || backend == runtime_of(here.backend)) &&
         known.row.is_for_worker(target.name()) &&
         std::ranges::includes(here.faults, choice.faults.value_or(Names())) &&
         (!choice.careless || here.careless) &&
         (!choice.require_eviction || here.require_eviction) &&
         (here.races || known.row.expect != Kind::Race);
}

bool has_magnitude(const Verdict& failure, const Signature& signature) {
  const auto magnitude = signature.symptom.magnitude;
  return !magnitude || !failure.mismatch || magnitude == magnitude_of(*failure.mismatch);
}

}  // namespace

bool is_signature_of(const Signature& signature, const Case& stored, const Verdict& failure,
                     const Capabilities& backend) {
  return signature.symptom.describes(failure) && has_magnitude(failure, signature) &&
         has_signature(stored.program, signature, backend.memory);
}

std::vector<KnownCase> expected_failures(const std::filesystem::path& corpus, const Target& target,
                                         bool with_huge) {
  std::vector<KnownCase> cases;
  for (ManifestRow& row : read_manifest(corpus)) {
    if (lower_case(row.path.extension().string()) == ".schedule") {
      continue;
    }
    Case stored = std::get<Case>(read_stored(row.path, true));
    if (!with_huge && huge_bytes_of(stored.program.statements) > 0) {
      continue;
    }
    if (KnownCase known{std::move(row), std::move(stored)}; applies_to(known, target)) {
      cases.push_back(std::move(known));
    }
  }
  return cases;
}

CheckedCase check_known_case(const KnownCase& known, CaseSubject& subject, Duration time) {
  const Capabilities& backend = subject.backend();
  Case stored = known.stored;
  const auto experiment = subject.prepare(stored);
  if (!experiment) {
    return {.instead = "cannot run there; gpufuzz replay on its file says why"};
  }
  const Signature signature = signature_of_stored(stored, *known.row.expect, backend.lazy);
  const Tester tester(subject, signature.symptom, Deadline::after(time));
  CheckedCase checked{tester.check(*experiment, stored.header.rate)};
  const Tally& tally = checked.tally;
  const bool shows_as_race = tally.others > 0 && tally.other.kind != known.row.expect &&
                             shows_as(*tally.other.kind, *known.row.expect);
  if (tally.fails == 0 && shows_as_race) {
    checked.tally = {tally.others, tally.runs, tally.other};
    stored.header.rate.reset();  // As a race it needs less, so it has to be reduced again.
    checked.signature = work_out_signature(stored, tally, subject, time);
  } else if (tally.fails == 0) {
    checked.instead = tally.others > 0 ? "fails in another way: " + tally.other.detail
                                       : describe_rate(0, tally.runs);
  } else if (!has_magnitude(tally.failure, signature)) {
    checked.instead = "fails in another way: " + tally.failure.detail;
  } else if (stored_signature(stored.header.notes) == signature &&
             is_signature_of(signature, stored, tally.failure, backend)) {
    checked.signature = signature;
  } else {
    checked.signature = work_out_signature(stored, tally, subject, time);
  }
  return checked;
}

Signature work_out_signature(const Case& failing, const Tally& tally, CaseSubject& subject,
                             Duration time) {
  const Tester of_kind(subject, {*tally.failure.kind}, Deadline::after(time / 2));
  const CaseCandidates candidates(subject, of_kind.kind());
  Repro repro{candidates.start_from(failing)};
  const Tester tester =
      of_kind.with_symptom(of_kind.steady_symptom(*subject.prepare(repro.candidate), tally));
  repro.tally = tester.estimate(*subject.prepare(repro.candidate));
  if (repro.tally.fails == 0) {
    repro.tally.add(tally);
  }
  // A short case that has a rate comes from the reducer, which has left nothing to take away.
  if (!failing.header.rate || statement_count(failing) > kLongestReduced) {
    Reducer<Case> reducer(repro.candidate, repro.tally, candidates, tester);
    reducer.raise_rate();
    reducer.shrink();
    if (Tally reduced = tester.estimate(*subject.prepare(repro.candidate = reducer.best()));
        reduced.fails > 0) {
      repro.tally = std::move(reduced);
    }
  }
  return generalise(repro, subject, tester.until(Deadline::after(time)));
}

}  // namespace gpufuzz
