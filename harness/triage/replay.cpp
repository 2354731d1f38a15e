#include "harness/triage/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "harness/run/interrupt.h"
#include "harness/triage/known/manifest.h"
#include "harness/triage/record.h"
#include "harness/triage/replay_schedule.h"
#include "harness/triage/replayer.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

/// One case to replay, with what a manifest says about it.
struct Entry {
  ManifestRow row;
  bool listed = false;
  bool in_folder = listed;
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
      entries.push_back({{file.path()}, false, true});
    }
  }
  if (entries.empty()) {
    throw InputError(path, 0, "has no manifest.csv and no .case files");
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.row.path; });
  return entries;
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

  static bool is_expected(const Verdict& failure, const ManifestRow& row) {
    return failure.kind && row.expect && shows_as(*failure.kind, *row.expect);
  }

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
        Stored stored = read_stored(entry.row.path, entry.in_folder);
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
      console_.keep_alive("replaying " + entry.row.path.string());
      if (const Case* stored_case = std::get_if<Case>(&stored)) {
        replay_or_skip(entry, *stored_case, entries);
      } else if (const auto& schedule = std::get<exec::Schedule>(stored); schedule.setup.races) {
        replay_race(entry.row, schedule, entries);
      } else {
        replay_schedule(entry.row, schedule);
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
      throw EnvironmentError(undetermined_ > 0 ? "the replay was blind: no element is determined"
                                               : "the replay was blind: no case ran");
    }
  }

  void save() {
    saved_ = Clock::now();
    summary_.seconds = std::chrono::duration<double>(saved_ - start_).count();
    summary_.executions = replayer_.executions();
    summary_.time_spent = replayer_.time_spent();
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

  /// Whether a row is meant for what the flags name. A bare name is each of its devices.
  bool is_meant(const ManifestRow& row, const TargetChoice& choice) {
    const TargetChoice& flags = options_.target;
    const std::string own = choice.name();
    const std::string named = flags.name();
    if (!flags.worker.empty() && own == named) {
      return row.is_for_worker(replayer_.target(flags.over(choice)).name());
    }
    return (flags.backend.empty() && flags.worker.empty()) || own == named ||
           own == runtime_of(named) || runtime_of(own) == named;
  }

  /// Two runtimes can fail on one kind of program, each with a row of its own.
  bool fails_here_too(const Case& foreign, const Entries& entries) {
    return std::ranges::any_of(entries, [&](const auto& other) {
      const ManifestRow& row = other.first.row;
      const Case* own = std::get_if<Case>(&other.second);
      if (own == nullptr || !row.expect) {
        return false;
      }
      const TargetChoice choice = row.choice.over(TargetChoice::of(own->header));
      const Signature signature = signature_of_stored(*own, *row.expect, false);
      return choice.faults.value_or(Names()).empty() && signature.is_specific() &&
             has_signature(foreign.program, signature, {}) && is_meant(row, choice);
    });
  }

  void skip(const ManifestRow& row, const std::string& why) {
    note({row.path, row.choice.backend, Outcome::Skipped, why, row.note});
    console_.say("skipped " + row.path.string() + ": " + why);
  }

  void replay_or_skip(const Entry& entry, const Case& stored, const Entries& entries) {
    ManifestRow row = entry.row;
    row.choice = row.choice.over(TargetChoice::of(stored.header));
    if (options_.strict && entry.listed && !is_meant(row, row.choice)) {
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
    } catch (const NoRacesToCheck&) {
      if (!entry.listed || options_.target.races) {
        throw;
      }
      skip(row, "it needs the race checker, and this backend does not run on a GPU");
    }
  }

  void replay_case(const ManifestRow& row, const Case& stored) {
    using Mode = ReplayOptions::Mode;
    // Neither cvise nor git bisect may slip from one kind of failure to another.
    const auto stored_kind = stored.header.rate ? stored.header.rate->kind : row.expect;
    const auto kind = options_.mode != Mode::Plain ? stored_kind : std::nullopt;
    const Replayer::Result result =
        replayer_.replay(stored, row.path, row.choice,
                         {options_.runs, options_.mode == Mode::Plain && !row.expect, kind});
    const auto& [target, tally, subject] = result;
    if (options_.mode == Mode::Bisect && tally.fails == 0 && tally.others > 0) {
      throw EnvironmentError(row.path.string() + " fails with " + name_of(*tally.other.kind) +
                             " and not with " + name_of(*kind) +
                             ", so this commit tells nothing: " + tally.other.detail);
    }
    const Trial trial(stored, target.capabilities());
    const bool passed_on_values =
        tally.fails == 0 && stored_kind.value_or(Kind::Mismatch) == Kind::Mismatch;
    const double blind_share = undetermined_share(trial.sharpest());
    if (passed_on_values && blind_share == 1) {
      ++undetermined_;
      return skip(row, "no element of its outputs is determined, so any value would pass");
    }
    const Outcome outcome = outcome_of(tally.fails > 0, is_expected(tally.failure, row), row);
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
    if (passed_on_values && (blind_share > 0 || trial.is_judged_op_by_op())) {
      line += fmt::format("\n  {:.3f}% of its elements are undetermined{}", 100 * blind_share,
                          trial.is_judged_op_by_op() ? ", judged op by op" : "");
    }
    console_.say(line);
  }

  Draft draft_of(const Case& stored, const Replayer::Result& result) const {
    const auto& [target, tally, subject] = result;
    Draft draft{{.reduced = next_name(".case")}, tally.failure, tally};
    draft.identify(target.name(),
                   signature_of_stored(stored, *tally.failure.kind, target.capabilities().lazy));
    draft.show_stored(stored, target, folder_);
    return draft;
  }

  void replay_schedule(const ManifestRow& row, const exec::Schedule& schedule) {
    exec::CommandSubject subject(schedule.setup);
    const exec::Outcome outcome =
        exec::replay_schedule(subject, schedule.actions, options_.runs, console_);
    const std::string id = outcome.finding
                               ? record(row, exec::draft_of(*outcome.finding, subject.setup(),
                                                            folder_, next_name(".schedule")))
                               : "";
    note({row.path, "exec", outcome_of(outcome.finding.has_value(), row.expect.has_value(), row),
          "a schedule of exec", row.note, id});
    console_.say(std::string(trim(exec::describe_outcome(outcome, subject))));
  }

  void replay_race(const ManifestRow& row, const exec::Schedule& schedule, const Entries& entries) {
    std::vector<Signature> expected_elsewhere;
    for (const auto& other : entries) {
      const ManifestRow& listed = other.first.row;
      if (const auto signature = listed.expect == Kind::Race && listed.path != row.path
                                     ? exec::signature_in(read_text_file(listed.path))
                                     : std::nullopt) {
        expected_elsewhere.push_back(*signature);
      }
    }
    const auto own = exec::signature_in(read_text_file(row.path));
    const auto found = exec::replay_race(schedule, own, expected_elsewhere, console_);
    ManifestRow cited = row;
    // Another race in its place is not the one that is expected.
    cited.expect = found && own && found->signature != *own ? std::nullopt : row.expect;
    const std::string id =
        found
            ? record(cited, exec::draft_of(*found, schedule.setup, folder_, next_name(".schedule")))
            : "";
    note({row.path, "exec", outcome_of(found.has_value(), cited.expect == Kind::Race, row),
          "a check for races", row.note, id});
  }

  std::string next_name(const char* extension) const {
    return "case-" + std::to_string(summary_.findings.size()) + extension;
  }

  /// Returns the finding's id.
  std::string record(const ManifestRow& row, Draft draft) {
    Finding& finding = draft.finding;
    finding.original = finding.reduced;
    // What a command prints decides its kind of failure, so for a schedule any kind will do.
    finding.known = draft.first.command ? row.expect.has_value() : is_expected(draft.first, row);
    draft.cite(row);
    return summary_.findings.emplace_back(write_finding(draft, folder_)).id;
  }

  const ReplayOptions& options_;
  Console& console_;
  Replayer replayer_;
  size_t undetermined_ = 0;  ///< The cases that were skipped for that reason.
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
