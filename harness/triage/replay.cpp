#include "harness/triage/replay.h"

#include <algorithm>
#include <variant>

#include "harness/run/interrupt.h"
#include "harness/triage/command_report.h"
#include "harness/triage/manifest.h"
#include "harness/triage/record.h"
#include "harness/triage/replayer.h"
#include "harness/triage/trigger.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

constexpr int64_t kRunsOfSchedule = 10;

/// One case to replay, with what a manifest says about it.
struct Entry {
  ManifestRow row;
  bool listed = false;
};

std::vector<Entry> entries_under(const std::filesystem::path& path) {
  const bool is_manifest = lower_case(path.filename().string()) == kManifestName;
  const auto folder = is_manifest ? path.parent_path() : path;
  if (!is_manifest && !std::filesystem::is_directory(path)) {
    return {{{path}}};
  }
  std::vector<Entry> entries;
  if (is_manifest || std::filesystem::exists(folder / kManifestName)) {
    for (ManifestRow& row : read_manifest(folder)) {
      entries.push_back({std::move(row), true});
    }
    return entries;
  }
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() == ".case") {
      entries.push_back({{file.path()}});
    }
  }
  if (entries.empty()) {
    throw InputError(path, 0, "has no manifest.csv and no .case files");
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.row.path; });
  return entries;
}

using Stored = std::variant<Case, exec::Schedule>;

Stored read_stored(const Entry& entry) {
  const std::filesystem::path& path = entry.row.path;
  const std::string text = read_text_file(path);
  if (!exec::is_schedule_text(text)) {
    return parse_case(text, path);
  }
  return exec::parse_schedule(text, path);
}

/// Whether a row is meant for the backend that the flags name. A bare name is each of its devices.
bool is_row_for(const TargetChoice& row, const TargetChoice& flags) {
  const std::string own = row.name();
  const std::string named = flags.name();
  return (flags.backend.empty() && flags.worker.empty()) || own == named ||
         own == runtime_of(named) || runtime_of(own) == named;
}

class ReplayRun {
 public:
  ReplayRun(const ReplayOptions& options, Console& console)
      : options_(options), console_(console) {}

  int run() {
    // Everything is read first, so that a mistake in the last file costs no time.
    const Entries entries = read_entries();
    folder_ = options_.out.empty() ? "" : create_result_folder(options_.out, console_);
    save();
    try {
      replay_all(entries);
    } catch (const std::runtime_error& error) {
      summary_.error = error.what();
      conclude();
      throw;
    }
    conclude();
    return summary_.failures() > 0 ? kNewFinding : kNothingNew;
  }

 private:
  using Outcome = Replayed::Outcome;
  using Entries = std::vector<std::pair<Entry, Stored>>;

  static Outcome outcome_of(bool fails, bool as_expected, const ManifestRow& row) {
    if (fails) {
      return as_expected ? Outcome::AsExpected : Outcome::Failed;
    }
    return row.expect ? Outcome::UnexpectedPass : Outcome::Passed;
  }

  Entries read_entries() {
    Entries entries;
    Names remarks;
    for (const auto& path : options_.paths) {
      for (Entry& entry : entries_under(or_shipped_corpus(path, remarks))) {
        Stored stored = read_stored(entry);
        entries.emplace_back(std::move(entry), std::move(stored));
      }
    }
    if (!remarks.empty()) {
      console_.say(remarks.front());
    }
    return entries;
  }

  void replay_all(const Entries& entries) {
    for (const auto& [entry, stored] : entries) {
      if (interrupted()) {
        throw EnvironmentError("the replay was interrupted");
      }
      if (const Case* stored_case = std::get_if<Case>(&stored)) {
        replay_or_skip(entry, *stored_case, entries);
      } else {
        replay_schedule(entry.row, std::get<exec::Schedule>(stored));
      }
    }
    if (entries.size() != 1 || entries[0].first.listed) {
      const auto surprises =
          std::ranges::count(summary_.replayed, Outcome::UnexpectedPass, &Replayed::outcome);
      console_.say(counted(summary_.totals().cases, "case") + " replayed: " +
                   counted(summary_.failures(), "new failure") + ", " + std::to_string(surprises) +
                   " passed unexpectedly, " + std::to_string(summary_.skipped) + " skipped");
    }
    if (summary_.totals().cases == 0) {
      throw EnvironmentError("the replay was blind: no case ran");
    }
  }

  void save() {
    saved_ = Clock::now();
    summary_.seconds = std::chrono::duration<double>(saved_ - start_).count();
    summary_.executions = replayer_.executions();
    if (!folder_.empty()) {
      write_summary(summary_, folder_);
    }
  }

  void conclude() {
    summary_.state = interrupted() ? RunState::Interrupted : RunState::Finished;
    save();
  }

  /// A new failure is on disk before it is announced.
  void note(const Replayed& row) {
    summary_.replayed.push_back(row);
    ++(row.outcome == Outcome::Skipped ? summary_.skipped : summary_.families["replay"].cases);
    if (row.outcome == Outcome::Failed || Clock::now() - saved_ > std::chrono::seconds(2)) {
      save();
    }
  }

  /// Two runtimes can fail on one kind of program, each with a row of its own.
  bool fails_here_too(const Case& foreign, const Entries& entries) const {
    return std::ranges::any_of(entries, [&](const auto& other) {
      const Entry& entry = other.first;
      const Case* own = std::get_if<Case>(&other.second);
      if (own == nullptr || !entry.row.expect) {
        return false;
      }
      const TargetChoice choice = entry.row.choice.over(TargetChoice::of(own->header));
      const Trigger trigger = trigger_of(own->program, false);
      return is_row_for(choice, options_.target) && choice.faults.value_or(Names()).empty() &&
             !trigger.ops.empty() && could_trigger(foreign.program, trigger) &&
             (trigger.features - features_of(foreign.program)).empty() &&
             trigger.ops == trigger_of(foreign.program, false).ops;
    });
  }

  void skip(const ManifestRow& row, const std::string& why) {
    note({row.path, row.choice.backend, Outcome::Skipped, why, row.note});
    console_.say("skipped " + row.path.string() + ": " + why);
  }

  void replay_or_skip(const Entry& entry, const Case& stored, const Entries& entries) {
    ManifestRow row = entry.row;
    row.choice = row.choice.over(TargetChoice::of(stored.header));
    if (options_.strict && entry.listed && !is_row_for(row.choice, options_.target)) {
      if (fails_here_too(stored, entries)) {
        return skip(row, "this backend has a known failure with the same ops");
      }
      row.choice = {};
      row.expect.reset();
    }
    row.choice = options_.target.over(row.choice);
    try {
      replay_case(row, stored);
    } catch (const BackendMissing& missing) {
      // A backend that the command line asks for has to be there.
      const bool asked_for = !options_.target.backend.empty() || !options_.target.worker.empty();
      if (!entry.listed || (asked_for && dynamic_cast<const OpMissing*>(&missing) == nullptr)) {
        throw;
      }
      skip(row, missing.what());
    }
  }

  void replay_case(const ManifestRow& row, const Case& stored) {
    using Mode = ReplayOptions::Mode;
    // cvise must not slip from one kind of failure to another.
    const auto kind = options_.mode == Mode::Interesting && stored.header.rate
                          ? std::optional(stored.header.rate->kind)
                          : std::nullopt;
    const Replayer::Result result =
        replayer_.replay(stored, row.path, row.choice,
                         {options_.runs, options_.mode == Mode::Plain && !row.expect, kind});
    const auto& [target, tally, subject] = result;
    const Outcome outcome = outcome_of(tally.fails > 0, tally.failure.kind == row.expect, row);
    summary_.backend =
        summary_.backend.empty() || summary_.backend == target.name() ? target.name() : "several";
    const std::string label =
        label_of(target.name(), target.header().faults, target.header().careless);
    const std::string rate = describe_rate(tally.fails, tally.runs);
    note({row.path, label, outcome, rate, row.note,
          tally.fails > 0 ? record(row, draft_of(stored, result)) : ""});

    constexpr auto kWords = spelled("passed", "expected", "FAILED", "UNEXPECTED PASS");
    std::string line = std::string(kWords.at(static_cast<size_t>(outcome))) + " " +
                       row.path.string() + " on " + target.label() + ": " + rate;
    if (tally.fails > 0) {
      line += "\n  " + name_of(*tally.failure.kind) + ": " + tally.failure.detail;
    } else if (tally.excused > 0) {
      ++summary_.out_of_memory;
      line += "\n  " + std::to_string(tally.excused) +
              " of them ran out of memory cleanly, as the contract allows";
    } else if (fit_stress(stored.program, target.capabilities()) != stored.program) {
      line += "\n  the backend lacks some of the case's stress or streams, which were left out";
    }
    console_.say(line);
  }

  Draft draft_of(Case shown, const Replayer::Result& result) const {
    const auto& [target, tally, subject] = result;
    const Kind kind = *tally.failure.kind;
    const Trigger trigger = trigger_of(shown.program, target.capabilities().lazy);
    Draft draft{{.id = finding_id(target.name(), kind, trigger), .reduced = next_name(".case")},
                tally.failure,
                tally};
    const Header stored = std::exchange(shown.header, target.header());
    shown.header.notes = stored.notes;
    shown.header.warm_runs = stored.warm_runs;
    shown.header.rate = Rate{kind, tally.fails, tally.runs};
    draft.show(shown, target, folder_);
    return draft;
  }

  void replay_schedule(const ManifestRow& row, const exec::Schedule& schedule) {
    const std::string directory = schedule.setup.directory;
    console_.say("running " + exec::format_command(schedule.setup.command) +
                 (directory.empty() ? "" : " in " + exec::format_command({directory})));
    exec::CommandSubject subject(schedule.setup);
    exec::Outcome outcome;
    try {
      if (subject.start()) {
        console_.say(exec::describe_calm_runs(subject));
        const Tally tally = replay(subject.prepare(schedule.actions), std::nullopt,
                                   {options_.runs.value_or(kRunsOfSchedule), true});
        outcome.stressed_runs = tally.runs;
        if (tally.fails > 0) {
          outcome.finding = {schedule.actions, schedule.actions, tally.failure, tally};
        }
      } else {
        outcome.finding = exec::calm_out_of_memory(subject);
      }
      exec::add_memory_report(outcome, subject);
    } catch (const exec::Interrupted&) {
      throw EnvironmentError("the replay was interrupted");
    }
    std::string id;
    if (outcome.finding) {
      id = record(row, exec::draft_of(*outcome.finding, subject, folder_, next_name(".schedule")));
    } else {
      const StressModes modes = exec::modes_of(schedule.actions);
      exec::refuse_blind_pass(outcome, subject, modes, modes);
    }
    note({row.path, "exec", outcome_of(outcome.finding.has_value(), row.expect.has_value(), row),
          "a schedule of exec", row.note, id});
    console_.say(std::string(trim(exec::describe_outcome(outcome, subject))));
  }

  std::string next_name(const char* extension) const {
    return "case-" + std::to_string(summary_.findings.size()) + extension;
  }

  /// Returns the finding's id.
  std::string record(const ManifestRow& row, Draft draft) {
    Finding& finding = draft.finding;
    finding.original = finding.reduced;
    // What a command prints decides its kind of failure, so for a schedule any kind will do.
    finding.known = draft.first.command ? row.expect.has_value() : draft.first.kind == row.expect;
    finding.source = row.path;
    finding.note = row.note;
    finding.link = row.link;
    return summary_.findings.emplace_back(write_finding(draft, folder_)).id;
  }

  const ReplayOptions& options_;
  Console& console_;
  Replayer replayer_;
  std::filesystem::path folder_;
  Summary summary_{.role = Role::Replay, .state = RunState::Running, .started = utc_now()};
  Clock::time_point start_ = Clock::now();
  Clock::time_point saved_;
};

}  // namespace

int run_replay(const ReplayOptions& options, Console& console) {
  return ReplayRun(options, console).run();
}

}  // namespace gpufuzz
