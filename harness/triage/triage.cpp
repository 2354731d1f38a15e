#include "harness/triage/triage.h"

#include <algorithm>

#include "harness/triage/issue.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

/// A machine that loses more cases than this loses them all in the same way.
constexpr size_t kMostLostKept = 100;

}  // namespace

Triage::Triage(const Target& target, TriageOptions options, LiveSummary& summary, Console& console)
    : target_(target),
      options_(std::move(options)),
      summary_(summary),
      console_(console),
      queue_(target, options_.folder, summary) {}

void Triage::check(const KnownCase& known, WorkerRunner& runner) {
  const TimeSheet::Entry booked(runner.time(), Activity::Match);
  CaseSubject subject({&runner}, target_.capabilities());
  const CheckedCase checked =
      check_known_case(known, subject, std::max(options_.reduce_time, kUsualReduceTime));
  const ManifestRow& row = known.row;
  if (interrupted()) {
    return;
  }
  if (!checked.signature) {
    console_.say("UNEXPECTED PASS " + row.path.string() + " excuses nothing tonight: it " +
                 checked.instead);
    summary_.update([&](Summary& summary) {
      summary.replayed.push_back({row.path, summary.label(), Replayed::Outcome::UnexpectedPass,
                                  checked.instead, row.note});
    });
    return;
  }
  // The id must not depend on a signature that is worked out anew each night.
  Draft draft{{.known = true}, checked.tally.failure, checked.tally};
  draft.identify(target_.name(),
                 signature_of_stored(known.stored, *row.expect, target_.capabilities().lazy));
  draft.finding.signature = print_signature(*checked.signature);
  {
    const std::lock_guard lock(mutex_);
    if (const auto twin = std::ranges::find(bugs_, draft.finding.id, &Bug::id);
        twin != bugs_.end()) {
      if (twin->signature == *checked.signature) {
        return;  // Two rows are examples of one bug.
      }
      draft.finding.id += "-" + one_line(row.path.stem().string(), 40);
    }
    bugs_.push_back({draft.finding.id, *checked.signature});
    draft.finding.original = draft.finding.reduced =
        "known-" + std::to_string(bugs_.size()) + ".case";
  }
  draft.show_stored(known.stored, target_, options_.folder);
  draft.cite(row);
  announce(draft, "");
}

std::vector<Bug> Triage::bugs() const {
  const std::lock_guard lock(mutex_);
  return bugs_;
}

void Triage::note_resemblance(Suspect& suspect) const {
  const std::lock_guard lock(mutex_);
  const auto alike = std::ranges::find_if(
      bugs_, [&](const Bug& bug) { return resembles(bug, suspect.left, target_.capabilities()); });
  suspect.resembles = alike == bugs_.end() ? "" : alike->id;
}

void Triage::add(Suspect suspect) {
  suspect.left = suspect.original;
  suspect.left.program.program =
      fit_stress(std::move(suspect.left.program.program), target_.capabilities());
  note_resemblance(suspect);
  queue_.add(std::move(suspect));
}

void Triage::lose(uint64_t index, const Case& lost, const Verdict& failure) {
  const std::string name = "case-" + std::to_string(index) + ".lost.case";
  console_.say("case " + std::to_string(index) + " is lost: " + failure.detail);
  summary_.update([&](Summary& summary) {
    ++summary.lost_cases;
    if (summary.lost.size() < kMostLostKept) {
      write_file(options_.folder / name, text_of_failure(lost, failure, target_));
      summary.lost.push_back({name, failure.detail});
    }
  });
}

bool Triage::count_occurrence(const std::string& id) {
  bool found = false;
  summary_.update([&](Summary& summary) {
    const auto finding = std::ranges::find(summary.findings, id, &Finding::id);
    if ((found = finding != summary.findings.end())) {
      ++finding->sightings;
    }
  });
  return found;
}

void Triage::announce(const Draft& draft, const std::string& repro) {
  const Finding finding = write_finding(draft, options_.folder);
  summary_.publish([&](Summary& summary) { summary.findings.push_back(finding); });
  new_findings_ += finding.known ? 0 : 1;
  console_.say(describe_finding(finding, repro));
}

/// Returns whether that settles the suspect, in one way or another.
bool Triage::is_matched(Suspect& suspect, const Matcher& matcher, size_t bugs, const Desk& desk) {
  if (suspect.unlike_the_first == bugs) {
    return false;
  }
  // Matching takes a handful of programs, each of which a backend may have to compile.
  const Duration time = std::chrono::seconds(target_.capabilities().rounds > 1 ? 120 : 20);
  const TimeSheet::Entry booked(desk.runner.time(), Activity::Match);
  std::unique_lock running(desk.running);
  const Match match = matcher.match(suspect.left, Deadline::after(time));
  running.unlock();
  if (match.result == Match::Result::New) {
    suspect.unlike_the_first = bugs;
    note_resemblance(suspect);
    return false;
  }
  std::unique_lock lock(mutex_);
  // A bug that is new tonight has made the run red already, so a doubtful occurrence hides nothing.
  const bool counts = match.result == Match::Result::Known || new_ids_.contains(match.bug);
  lock.unlock();
  if (counts) {
    count_occurrence(match.bug);
    queue_.settle(suspect);
  } else {
    suspect.resembles = match.bug;
    queue_.set_aside(suspect);
  }
  return true;
}

void Triage::conclude(const Suspect& suspect, Staged& staged) {
  using Result = Staged::Result;
  const Finding& finding = staged.draft.finding;
  if (staged.result == Result::Lost) {
    Verdict failure = suspect.original.failure;
    failure.detail += ", and that did not happen again";
    lose(suspect.index, suspect.original.program, failure);
  } else if (staged.result != Result::Unsorted && !count_occurrence(finding.id)) {
    announce(staged.draft,
             print_program(parse_case(staged.draft.reduced, finding.reduced).program));
    if (staged.signature) {
      const Bug bug{finding.id, *staged.signature};
      std::unique_lock lock(mutex_);
      bugs_.push_back(bug);
      if (!finding.known) {
        new_ids_.insert(bug.id);
      }
      lock.unlock();
      queue_.reconsider(bug);
    }
    return queue_.settle(suspect);
  } else if (staged.result == Result::Finding && !staged.signature) {
    // Failures that never repeat share an id, but need not share a bug, so each case is kept.
    write_file(options_.folder / finding.original, staged.draft.original);
  }
  staged.to_export.reset();
  std::filesystem::remove(options_.folder / reduced_name(suspect.index));
  if (staged.result == Result::Unsorted) {
    queue_.set_aside(suspect);
  } else {
    queue_.settle(suspect);
  }
}

void Triage::add_issue(const Suspect& suspect, const Staged& staged, WorkerRunner& runner) {
  if (huge_bytes_of(staged.to_export->program.statements) > 0) {
    runner.stop();  // Its pool may hold the memory that the script needs.
  }
  const Deadline deadline = last_shrinking_.extended(overtime_for(options_.reduce_time, target_));
  const auto report =
      write_issue(*staged.to_export, staged.draft.failure(), target_, options_.folder,
                  "case-" + std::to_string(suspect.index), deadline);
  if (!report) {
    return;
  }
  const std::string& id = staged.draft.finding.id;
  summary_.publish([&](Summary& summary) {
    Finding& finding = *std::ranges::find(summary.findings, id, &Finding::id);
    finding.files.insert(finding.files.end(), report->files.begin(), report->files.end());
    finding.export_fails = report->rate.fails;
    finding.export_runs = report->rate.runs;
  });
  console_.say("exported " + id + ": " + (options_.folder / report->files[0].path).string() + " " +
               report->outcome);
}

bool Triage::sort(Suspect& suspect, const Desk& desk) {
  CaseSubject subject({&desk.runner}, target_.capabilities());
  const std::vector<Bug> known = bugs();
  const Matcher matcher(known, subject);
  if (is_matched(suspect, matcher, known.size(), desk)) {
    return true;
  }
  const TimeSheet::Entry booked(desk.runner.time(), Activity::Reduce);
  Staged staged;
  {
    const SpareRunners::Turn turn(spares_);
    if (!turn || bugs().size() != known.size() || has_enough()) {
      return false;
    }
    const auto borrow = [&] { subject.borrow = [this] { return spares_.lent(); }; };
    const auto is_reported = [this](const std::string& id) {
      return std::ranges::count(summary_.snapshot().findings, id, &Finding::id) > 0;
    };
    staged = run_stages(
        suspect, {target_, options_.folder, options_.reduce, options_.reduce_time, last_shrinking_,
                  subject, matcher, options_.baseline, desk.alone, borrow, is_reported, console_});
    if (options_.baseline != nullptr) {
      options_.baseline->runner().stop();
    }
    conclude(suspect, staged);
  }
  if (staged.to_export) {
    add_issue(suspect, staged, desk.runner);
  }
  return true;
}

bool Triage::take_turn(const Desk& desk) {
  // This counts first, so that no thread sees an empty queue and no work while a suspect is out.
  ++turns_under_way_;
  const auto done = [](std::atomic<int>* count) { --*count; };
  const std::unique_ptr<std::atomic<int>, decltype(done)> counted(&turns_under_way_, done);
  std::optional<Suspect> suspect = queue_.take(!spares_.is_taken(), bugs().size());
  if (!suspect) {
    return false;
  }
  try {
    if (!sort(*suspect, desk)) {
      queue_.put_back(std::move(*suspect));
    }
  } catch (const WriteError&) {
    throw;
  } catch (const EnvironmentError&) {
    queue_.set_aside(*suspect);
    throw;
  }
  return true;
}

void Triage::assist(WorkerRunner& runner, size_t most_lent) {
  const TimeSheet::Entry booked(runner.time(), Activity::Reduce);
  spares_.assist(runner, most_lent);
}

uint64_t Triage::close() {
  queue_.close();
  return queue_.novel_set_aside();
}

}  // namespace gpufuzz
