#include "harness/campaign/triage.h"

#include <algorithm>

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

Tally estimate_briefly(const Tester& tester, Case& candidate, int64_t most) {
  const auto trial = tester.prepare(candidate);
  return trial ? tester.estimate(*trial, most) : Tally{};
}

}  // namespace

Triage::Triage(const Target& target, TriageOptions options, Console& console)
    : target_(target), options_(std::move(options)), console_(console) {}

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
  const Trigger trigger = trigger_of(known.program);
  bugs_.push_back({finding_id(target_.name(), *row.expect, trigger),
                   *row.expect,
                   trigger,
                   {trigger.features},
                   known,
                   row});
}

std::variant<size_t, Reducer> Triage::match(Case failing, const Tester& tester, Tally tally) {
  for (std::vector<bool> taken_out(bugs_.size());;) {
    Reducer reducer(failing, tally, tester);
    reducer.raise_rate();
    const Features group = reducer.keep_needed_features();
    size_t i = 0;
    while (i < bugs_.size() && (taken_out[i] || bugs_[i].kind != tester.kind() ||
                                std::ranges::count(bugs_[i].groups, group) == 0)) {
      ++i;
    }
    if (i == bugs_.size()) {
      return reducer;
    }
    // It counts as this bug only if it passes without any one part of this bug's trigger. If it
    // does not, there is another bug in what is left.
    const auto still_fails = [&](Program& rest) {
      Case candidate{{}, failing.warmups, std::move(rest)};
      const auto trial = tester.prepare(candidate);
      const Tally fresh =
          trial && tester.fails_like(*trial, tally.rate()) ? tester.estimate(*trial) : Tally{};
      if (fresh.fails > 0) {
        failing = std::move(candidate);
        tally = fresh;
      }
      return fresh.fails > 0;
    };
    const Trigger trigger{group, bugs_[i].trigger.ops, bugs_[i].trigger.empty};
    std::vector<Program> rests = without_parts(failing.program, trigger, tester.backend().accuracy);
    if (std::ranges::none_of(rests, still_fails)) {
      return i;
    }
    taken_out[i] = true;
  }
}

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

std::filesystem::path Triage::set_aside(const Failure& failure) const {
  const std::string name = "case-" + std::to_string(failure.index) + ".unsorted.case";
  Case kept = failure.failing;
  kept.header = target_.header();
  kept.header.notes = {name_of(*failure.verdict.kind) + ": " + failure.verdict.detail};
  write_file(options_.folder / name, print_case(kept));
  std::filesystem::remove(options_.folder / kPendingName);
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
  findings_.push_back(finding);
  options_.save(findings_);
  console_.say(
      describe_finding(finding, finding.known ? "" : print_program(repro.written.program)));
}

void Triage::count_sighting(const Failure& failure, const Tester& tester, const Bug& bug) {
  if (const auto seen = std::ranges::find(findings_, bug.id, &Finding::id);
      seen != findings_.end()) {
    ++seen->sightings;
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
  if (const auto seen = std::ranges::find(findings_, id, &Finding::id); seen != findings_.end()) {
    ++seen->sightings;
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

void Triage::reduce_and_report(const Failure& failure, const Tester& tester, Reducer& reducer,
                               Features group) {
  const auto start = Clock::now();
  Finding finding = save_original(failure);
  const auto file = options_.folder / finding.reduced;
  const Repro repro = shrink_or_keep(failure, tester, reducer, file);
  // The ops of a case that was not reduced say nothing about the bug.
  const Trigger trigger = options_.reduce && (!tester.expired() || group.empty())
                              ? trigger_of(repro.written.program)
                              : Trigger{group};
  finding.id = finding_id(target_.name(), tester.kind(), trigger);
  finding.reduce_seconds = std::chrono::duration<double>(Clock::now() - start).count();
  const auto same = std::ranges::find(bugs_, finding.id, &Bug::id);
  if (same == bugs_.end()) {
    bugs_.push_back({finding.id, tester.kind(), trigger, {group, trigger.features}});
    return announce(std::move(finding), repro, failure);
  }
  same->groups.push_back(group);
  for (const auto& name : {finding.original, finding.reduced,
                           std::filesystem::path(finding.original).replace_extension("log")}) {
    std::filesystem::remove(options_.folder / name);
  }
  count_sighting(failure, tester, *same);
}

Triage::Result Triage::consider(const Failure& failure) {
  // Without time to run it again, a failure cannot be told from the bugs that are known.
  const auto is_too_late = [&] { return interrupted() && !(bugs_.empty() && findings_.empty()); };
  if (is_too_late()) {
    return Result::Unsorted;
  }
  const Kind kind = *failure.verdict.kind;
  // Until a verdict on it is reached, the failing case is on disk whatever happens to this process.
  const auto pending = options_.folder / kPendingName;
  write_file(pending,
             print_case({target_.header(), failure.failing.warmups, failure.failing.program}));

  const Tester sorting({&failure.runner}, target_.capabilities(), kind,
                       expires_after(kConfirmTime));
  Case candidate = failure.failing;
  Features group = features_of(candidate.program);
  Result result = Result::Blamed;
  std::optional<size_t> bug;
  if (const Tally tally = estimate_briefly(sorting, candidate, 600); tally.fails > 0) {
    auto matched = match(candidate, sorting, tally);
    if (const auto* reducer = std::get_if<Reducer>(&matched)) {
      candidate = reducer->best();
      group = features_of(candidate.program);
    } else if (!sorting.expired()) {
      bug = std::get<size_t>(matched);
    }
  }
  const Tester tester({&failure.runner}, target_.capabilities(), kind,
                      expires_after(options_.reduce_time));
  if (bug) {
    count_sighting(failure, tester, bugs_[*bug]);
  } else if (auto reducer = confirm(failure, tester, std::move(candidate));
             reducer && !is_too_late()) {
    reduce_and_report(failure, tester, *reducer, group);
  } else if (interrupted()) {
    return Result::Unsorted;
  } else if (!report_unrepeatable(failure, tester)) {
    result = Result::Lost;
  }
  std::filesystem::remove(pending);
  return result;
}

}  // namespace gpufuzz
