#include "harness/campaign/triage.h"

#include <algorithm>

#include "harness/campaign/issue.h"
#include "harness/evidence.h"
#include "harness/interrupt.h"
#include "program/files.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

/// How long to try to make a failure happen again before it counts as unrepeatable.
constexpr Duration kConfirmTime = std::chrono::seconds(20);

/// A slow machine is no hang: one has to outlast this many deadlines before it is believed.
constexpr double kHangPatience = 3;

std::string unsorted_name(const Failure& failure) {
  return "case-" + std::to_string(failure.index) + ".unsorted.case";
}

Tally estimate_briefly(const Tester& tester, Case& candidate, int64_t most) {
  const auto trial = tester.prepare(candidate);
  return trial ? tester.estimate(*trial, most) : Tally{};
}

}  // namespace

Triage::Triage(const Target& target, TriageOptions options, Console& console)
    : target_(target), options_(std::move(options)), console_(console) {}

std::optional<Reducer> Triage::confirm(const Failure& failure, const Tester& tester,
                                       Case candidate) {
  const Tester brief({&failure.runner}, tester.backend(), tester.kind(),
                     expires_after(kConfirmTime));
  Tally tally;
  const auto try_fresh = [&] {
    tester.restart();
    tally = estimate_briefly(brief, candidate, 600);
  };
  if (tester.kind() == Kind::Oom) {
    failure.alone(try_fresh);
  } else {
    try_fresh();
  }
  if (tally.fails == 0 && !failure.verdict.killed) {
    // It passes alone, so it may need what its worker ran before. The reducer bisects that.
    candidate = failure.failing;
    const std::vector<Program> past = failure.past();
    candidate.warmups.insert(candidate.warmups.begin(), past.begin(), past.end());
    tally = past.empty() ? Tally{} : estimate_briefly(tester, candidate, 3);
  }
  if (tally.fails == 0 ||
      (tester.kind() == Kind::Hang &&
       failure.runner.run(*tester.prepare(candidate), tally.failure.run, kHangPatience).kind !=
           Kind::Hang)) {
    return std::nullopt;
  }
  return Reducer(std::move(candidate), tally, tester);
}

Finding Triage::save_original(const Failure& failure) const {
  const std::string stem = "case-" + std::to_string(failure.index);
  Finding finding{
      .kind = *failure.verdict.kind,
      .original = stem + ".case",
      .reduced = stem + ".reduced.case",
      .detail = failure.verdict.detail,
      .index = failure.index,
      .found_after = failure.seconds,
      .target = label_of(target_.name(), target_.header().faults, target_.header().careless)};
  Case original = failure.failing;
  original.header = target_.header();
  original.header.notes = {name_of(finding.kind) + ": " + finding.detail};
  write_file(options_.folder / finding.original, print_case(original));
  attach_log(finding, failure.verdict, options_.folder);
  return finding;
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
  Case kept = failure.failing;
  kept.header = target_.header();
  kept.header.notes = {name_of(*failure.verdict.kind) + ": " + failure.verdict.detail};
  write_file(options_.folder / name, print_case(kept));
  const std::lock_guard lock(mutex_);
  if (pending_ == failure.index) {
    std::filesystem::remove(options_.folder / kPendingName);
    pending_.reset();
  }
  return name;
}

void Triage::announce(Finding finding, const Repro& repro, const Failure& failure) {
  finding.statements = statement_count(repro.written);
  finding.fails = repro.tally.fails;
  finding.runs = repro.tally.runs;
  finding.detail = repro.tally.failure.kind ? repro.tally.failure.detail : finding.detail;
  finding.replay = target_.replay_command(options_.folder / finding.reduced);
  // The first failure is evidence for the written case only if that is the case that failed.
  const bool unchanged = repro.written.program == failure.failing.program;
  add_evidence(finding, repro.written,
               repro.tally.failure.kind || !unchanged ? repro.tally.failure : failure.verdict,
               failure.runner, target_.capabilities());
  const std::lock_guard lock(mutex_);
  findings_.push_back(finding);
  options_.save(findings_);
  console_.say(
      describe_finding(finding, finding.known ? "" : print_program(repro.written.program)));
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

void Triage::count_sighting(const Failure& failure, const Tester& tester, const Bug& bug) {
  if (add_sighting(bug.id)) {
    return;
  }
  // The first sighting of a known bug. Its repro is the corpus's, and so is that one's rate.
  Finding finding = save_original(failure);
  finding.id = bug.id;
  finding.known = true;
  const Rate rate = bug.known->header.rate.value_or(Rate{tester.kind()});
  write_file(options_.folder / finding.reduced, print_case(*bug.known));
  finding.source = bug.row.path;
  finding.note = bug.row.note;
  finding.link = bug.row.link;
  Repro repro{*bug.known};
  if (tester.kind() == Kind::Mismatch || tester.kind() == Kind::Leak) {
    repro.tally = estimate_briefly(tester, repro.written, 20);  // For the report's pictures.
  }
  repro.tally.fails = rate.fails;
  repro.tally.runs = rate.runs;
  announce(std::move(finding), repro, failure);
}

bool Triage::report_unrepeatable(const Failure& failure, const Tester& tester) {
  // A wrong value or a fault in the worker is the runtime's doing even if it is seen only once.
  // The other kinds can come from a busy or a shared machine.
  constexpr EnumSet<Kind> kConclusive{Kind::Mismatch, Kind::EarlyFree, Kind::Crash};
  if (failure.verdict.killed || !kConclusive.has(tester.kind())) {
    console_.say("case " + std::to_string(failure.index) + " is lost: " + failure.verdict.detail +
                 ", and that did not happen again");
    return false;
  }
  const std::string id = name_of(tester.kind()) + "-unrepeated";
  Finding finding = save_original(failure);
  if (add_sighting(id)) {
    return true;
  }
  finding.id = id;
  const auto file = options_.folder / finding.reduced;
  announce(std::move(finding), write_repro(failure.failing, tester, target_.header(), file),
           failure);
  return true;
}

Repro Triage::shrink_or_keep(const Failure& failure, const Tester& tester, Reducer& reducer,
                             const std::filesystem::path& file) {
  try {
    if (!options_.reduce) {
      return write_repro(failure.failing, tester, target_.header(), file);
    }
    reducer.raise_rate();
    return reduce_to_file(reducer, tester, target_.header(), file, console_);
  } catch (const Abandoned&) {
    // It is confirmed, so it is a finding, though there is no time left to measure it.
    Case best = options_.reduce ? reducer.best() : failure.failing;
    best.header = target_.header();
    write_file(file, print_case(best));
    return {std::move(best)};
  }
}

std::optional<Case> Triage::reduce_and_report(const Failure& failure, const Tester& tester,
                                              Reducer& reducer, Features group) {
  const auto start = Clock::now();
  Finding finding = save_original(failure);
  const auto file = options_.folder / finding.reduced;
  const Repro repro = shrink_or_keep(failure, tester, reducer, file);
  // The ops of a case that was not reduced say nothing about the bug.
  const Trigger trigger = options_.reduce && (!tester.expired() || group.empty())
                              ? trigger_of(repro.written.program, tester.backend().lazy)
                              : Trigger{group};
  finding.id = finding_id(target_.name(), tester.kind(), trigger);
  finding.reduce_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(bugs_, finding.id, &Bug::id);
  if (found == bugs_.end()) {
    lock.unlock();
    const Bug bug{.id = finding.id,
                  .kind = tester.kind(),
                  .trigger = trigger,
                  .groups = {group, trigger.features},
                  .message = message_of(repro.written)};
    announce(std::move(finding), repro, failure);
    lock.lock();
    bugs_.push_back(bug);
    return repro.written;
  }
  found->groups.push_back(group);
  const Bug same = *found;
  lock.unlock();
  for (const auto& name : {finding.original, finding.reduced,
                           std::filesystem::path(finding.original).replace_extension("log")}) {
    std::filesystem::remove(options_.folder / name);
  }
  count_sighting(failure, tester, same);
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
  const Capabilities& backend = target_.capabilities();
  const Kind kind = *failure.verdict.kind;
  Suspect suspect{failure.failing, {}, failure.failing, features_of(failure.failing.program)};
  for (bool first = true; !is_too_late(); first = false) {
    std::unique_lock running(failure.running);
    if (first) {
      suspect.tally = estimate_briefly(sorter(failure), suspect.failing, 600);
    }
    // An error that is known by its message needs no narrowing.
    if (first && suspect.tally.fails > 0 && !(kind == Kind::Error && next_likely(suspect))) {
      narrow(suspect, sorter(failure));
    }
    const std::optional<Bug> bug = match(suspect, failure);
    running.unlock();
    if (bug && add_sighting(bug->id)) {
      return Result::Blamed;
    }
    const Workbench::Turn turn(bench_, failure.runner);
    Tester tester({&failure.runner}, backend, kind, expires_after(options_.reduce_time));
    if (bug) {
      count_sighting(failure, tester, *bug);
    }
    if (bug || has_enough()) {
      return Result::Blamed;
    }
    if (next_likely(suspect) || is_too_late()) {
      continue;
    }
    if (auto reducer = confirm(failure, tester, suspect.narrowed); reducer && !is_too_late()) {
      tester.borrow = [this] { return bench_.lent(); };
      to_report = reduce_and_report(failure, tester, *reducer, suspect.group);
      return Result::Blamed;
    }
    return interrupted()                          ? Result::Unsorted
           : report_unrepeatable(failure, tester) ? Result::Blamed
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
