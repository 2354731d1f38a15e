#include "harness/triage/triage.h"

#include <algorithm>

#include "harness/run/interrupt.h"
#include "harness/triage/issue.h"
#include "harness/triage/record.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

/// How long to try to make a failure happen again before it counts as unrepeatable.
constexpr Duration kConfirmTime = std::chrono::seconds(20);

std::string unsorted_name(const Failure& failure) {
  return "case-" + std::to_string(failure.index) + ".unsorted.case";
}

std::optional<Repro> confirm(const Failure& failure, const CaseSubject& subject,
                             const Tester& tester, Case candidate) {
  std::optional<Tally> tally;
  const auto try_fresh = [&] {
    tally = tester.until(Deadline::after(kConfirmTime)).confirm(*subject.prepare(candidate));
  };
  if (tester.kind() == Kind::Oom) {
    failure.alone(try_fresh);
  } else {
    try_fresh();
  }
  if (const auto past = tally || failure.verdict.killed ? std::vector<Program>() : failure.past();
      !past.empty()) {
    // It passes alone, so it may need what its worker ran before. The reducer bisects that.
    candidate = failure.failing;
    candidate.warmups.insert(candidate.warmups.begin(), past.begin(), past.end());
    tally = tester.confirm(*subject.prepare(candidate), 3);
  }
  return tally ? std::optional(Repro{std::move(candidate), *tally}) : std::nullopt;
}

}  // namespace

Triage::Triage(const Target& target, TriageOptions options, Console& console)
    : target_(target), options_(std::move(options)), console_(console) {}

Draft Triage::draft_of(const Failure& failure) const {
  const std::string stem = "case-" + std::to_string(failure.index);
  return {.finding = {.original = stem + ".case",
                      .reduced = stem + ".reduced.case",
                      .index = failure.index,
                      .found_after = failure.seconds},
          .first = failure.verdict,
          .original = text_of_failure(failure.failing, failure.verdict, target_)};
}

bool Triage::has_enough() const {
  const std::lock_guard lock(mutex_);
  return static_cast<size_t>(std::ranges::count(findings_, false, &Finding::known)) >=
         options_.max_findings;
}

/// To be called with the mutex held.
std::filesystem::path Triage::pending_file(const Failure& failure) const {
  return options_.folder /
         (pending_ == failure.index ? std::string(kPendingName) : unsorted_name(failure));
}

/// Until a verdict on it is reached, a failing case is on disk whatever happens to this process.
void Triage::keep_pending(const Failure& failure) {
  const std::lock_guard lock(mutex_);
  pending_ = pending_.value_or(failure.index);
  write_file(pending_file(failure),
             print_case({target_.header(), failure.failing.warmups, failure.failing.program}));
}

void Triage::forget_pending(const Failure& failure) {
  const std::lock_guard lock(mutex_);
  std::filesystem::remove(pending_file(failure));
  pending_ = pending_ == failure.index ? std::nullopt : pending_;
}

std::filesystem::path Triage::set_aside(const Failure& failure) {
  const std::string name = unsorted_name(failure);
  write_file(options_.folder / name, text_of_failure(failure.failing, failure.verdict, target_));
  const std::lock_guard lock(mutex_);
  if (pending_ == failure.index) {
    std::filesystem::remove(options_.folder / kPendingName);
    pending_.reset();
  }
  return name;
}

void Triage::announce(Draft draft, const Repro& repro) {
  draft.measured = repro.tally;
  draft.show(repro.candidate, target_, options_.folder);
  const Finding finding = write_finding(draft, options_.folder);
  const std::lock_guard lock(mutex_);
  findings_.push_back(finding);
  options_.save(findings_);
  console_.say(
      describe_finding(finding, finding.known ? "" : print_program(repro.candidate.program)));
}

/// Returns false if there is no such finding yet.
bool Triage::add_sighting(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto seen = std::ranges::find(findings_, id, &Finding::id);
  if (seen != findings_.end()) {
    ++seen->sightings;
    options_.save(findings_);
  }
  return seen != findings_.end();
}

void Triage::count_sighting(const Failure& failure, const CaseReduction& reduction,
                            const Bug& bug) {
  if (add_sighting(bug.id)) {
    return;
  }
  // The first sighting of a known bug. Its repro is the corpus's, and so is that one's rate.
  Draft draft = draft_of(failure);
  draft.finding.id = bug.id;
  draft.finding.known = true;
  draft.finding.source = bug.row.path;
  draft.finding.note = bug.row.note;
  draft.finding.link = bug.row.link;
  Repro repro{*bug.known};
  if (const auto experiment = reduction.subject.prepare(repro.candidate);
      experiment && (bug.kind == Kind::Mismatch || bug.kind == Kind::Leak)) {
    repro.tally = reduction.tester.estimate(*experiment, 0, 20);  // For the report's pictures.
  }
  const Rate rate = bug.known->header.rate.value_or(Rate{bug.kind});
  repro.tally.failure = repro.tally.fails > 0 ? repro.tally.failure : failure.verdict;
  repro.tally.fails = rate.fails;
  repro.tally.runs = rate.runs;
  announce(std::move(draft), repro);
}

bool Triage::report_unrepeatable(const Failure& failure, const CaseReduction& reduction) {
  const Tester& tester = reduction.tester;
  // A wrong value or a fault in the worker is the runtime's doing even if it is seen only once.
  // The other kinds can come from a busy or a shared machine.
  constexpr EnumSet<Kind> kConclusive{Kind::Mismatch, Kind::EarlyFree, Kind::Crash};
  if (failure.verdict.killed || !kConclusive.has(tester.kind())) {
    console_.say("case " + std::to_string(failure.index) + " is lost: " + failure.verdict.detail +
                 ", and that did not happen again");
    return false;
  }
  Draft draft = draft_of(failure);
  draft.finding.id = name_of(tester.kind()) + "-unrepeated";
  write_file(options_.folder / draft.finding.original, draft.original);
  if (!add_sighting(draft.finding.id)) {
    announce(std::move(draft), reduction.keep(failure.failing));
  }
  return true;
}

std::optional<Case> Triage::reduce_and_report(const Failure& failure,
                                              const CaseReduction& reduction,
                                              const Repro& confirmed, Features group) {
  const auto start = Clock::now();
  const Tester& tester = reduction.tester;
  Repro repro{failure.failing};
  try {
    repro = options_.reduce ? reduction.reduce(confirmed.candidate, confirmed.tally, console_)
                            : reduction.keep(failure.failing);
  } catch (const Abandoned&) {
    // It is confirmed, so it is a finding, though there is no time left to measure it.
    repro.candidate = options_.reduce ? read_case(reduction.file) : failure.failing;
  }
  // The ops of a case that was not reduced say nothing about the bug.
  const Trigger trigger = options_.reduce && (!tester.expired() || group.empty())
                              ? trigger_of(repro.candidate.program, target_.capabilities().lazy)
                              : Trigger{group};
  Draft draft = draft_of(failure);
  draft.finding.id = finding_id(target_.name(), tester.kind(), trigger);
  draft.finding.reduce_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(bugs_, draft.finding.id, &Bug::id);
  if (found == bugs_.end()) {
    lock.unlock();
    const Bug bug{.id = draft.finding.id,
                  .kind = tester.kind(),
                  .trigger = trigger,
                  .groups = {group, trigger.features},
                  .message = message_of(repro.candidate)};
    announce(std::move(draft), repro);
    lock.lock();
    bugs_.push_back(bug);
    return repro.candidate;
  }
  found->groups.push_back(group);
  const Bug same = *found;
  lock.unlock();
  std::filesystem::remove(reduction.file);
  count_sighting(failure, reduction, same);
  return std::nullopt;
}

void Triage::add_issue(const Failure& failure, const Case& reduced) {
  if (huge_bytes_of(reduced.program.statements) > 0) {
    failure.runner.stop();  // Its pool may hold the memory that the script needs.
  }
  const auto report =
      write_issue(reduced, options_.folder, "case-" + std::to_string(failure.index));
  if (!report) {
    return;
  }
  const std::lock_guard lock(mutex_);
  Finding& finding = *std::ranges::find(findings_, failure.index, &Finding::index);
  finding.files.insert(finding.files.end(), report->files.begin(), report->files.end());
  finding.export_fails = report->rate.fails;
  finding.export_runs = report->rate.runs;
  options_.save(findings_);
  console_.say("exported " + finding.id + ": " +
               (options_.folder / report->files[0].path).string() + " " + report->outcome);
}

Triage::Result Triage::sort_out(const Failure& failure, std::optional<Case>& to_report) {
  // Without time to run it again, a failure cannot be told from the bugs that are known.
  const auto is_too_late = [&] {
    const std::lock_guard lock(mutex_);
    return interrupted() && !(bugs_.empty() && findings_.empty());
  };
  CaseSubject subject({&failure.runner}, target_.capabilities());
  const Kind kind = *failure.verdict.kind;
  Suspect suspect{failure.failing, {}, failure.failing, features_of(failure.failing.program)};
  for (bool first = true; !is_too_late(); first = false) {
    std::unique_lock running(failure.running);
    if (first) {
      suspect.tally = sorter(subject, failure).estimate(*subject.prepare(suspect.failing));
    }
    // An error that is known by its message needs no narrowing.
    if (first && suspect.tally.fails > 0 && !(kind == Kind::Error && next_likely(suspect))) {
      narrow(suspect, subject, sorter(subject, failure));
    }
    const std::optional<Bug> bug = match(suspect, subject, failure);
    running.unlock();
    if (bug && add_sighting(bug->id)) {
      return Result::Blamed;
    }
    const SpareRunners::Turn turn(spares_, failure.runner);
    const Tester tester(subject, kind, Deadline::after(options_.reduce_time));
    const CaseReduction reduction{subject, tester, target_.header(),
                                  options_.folder / draft_of(failure).finding.reduced};
    if (bug) {
      count_sighting(failure, reduction, *bug);
    }
    if (bug || has_enough()) {
      return Result::Blamed;
    }
    if (next_likely(suspect) || is_too_late()) {
      continue;
    }
    if (auto confirmed = confirm(failure, subject, tester, suspect.narrowed);
        confirmed && !is_too_late()) {
      subject.borrow = [this] { return spares_.lent(); };
      to_report = reduce_and_report(failure, reduction, *confirmed, suspect.group);
      return Result::Blamed;
    }
    return interrupted()                             ? Result::Unsorted
           : report_unrepeatable(failure, reduction) ? Result::Blamed
                                                     : Result::Lost;
  }
  return Result::Unsorted;
}

Triage::Result Triage::consider(const Failure& failure) {
  ++considering_;
  const auto done = [](std::atomic<int>* count) { --*count; };
  std::unique_ptr<std::atomic<int>, decltype(done)> counted(&considering_, done);
  keep_pending(failure);
  std::optional<Case> reduced;
  const Result result = sort_out(failure, reduced);
  if (result != Result::Unsorted) {
    forget_pending(failure);
  }
  counted.reset();
  if (reduced && options_.reduce && !reduced->header.careless) {
    add_issue(failure, *reduced);
  }
  return result;
}

}  // namespace gpufuzz
