#include "harness/replay/replay.h"

#include <algorithm>
#include <cmath>

#include "harness/evidence.h"
#include "harness/exec/replay.h"
#include "harness/interrupt.h"
#include "harness/reduce/trigger.h"
#include "harness/replay/manifest.h"
#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

namespace gpufuzz {
namespace {

constexpr int64_t kRunsForRate = 20;
constexpr int64_t kMostRuns = 100'000;

/// A case without a rate gets 300 runs, which put a pass below 1%, as far as they fit this time.
constexpr int64_t kRunsWithoutRate = 300;
constexpr auto kTimeWithoutRate = std::chrono::seconds(3);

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
  /// A schedule has no case.
  using Entries = std::vector<std::pair<Entry, std::optional<Case>>>;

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
        auto stored = is_schedule_file(entry.row.path) ? std::nullopt
                                                       : std::optional(read_case(entry.row.path));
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
      if (stored) {
        replay_or_skip(entry, *stored, entries);
      } else {
        const bool fails =
            replay_schedule(entry.row.path, static_cast<int>(options_.runs.value_or(0))) ==
            kNewFinding;
        note({entry.row.path, "exec", outcome_of(fails, entry.row.expect.has_value(), entry.row),
              "a schedule of exec", entry.row.note});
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
      const auto& [entry, own] = other;
      if (!own || !entry.row.expect) {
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
      replay(row, stored);
    } catch (const BackendMissing& missing) {
      // A backend that the command line asks for has to be there.
      const bool asked_for = !options_.target.backend.empty() || !options_.target.worker.empty();
      if (!entry.listed || (asked_for && dynamic_cast<const OpMissing*>(&missing) == nullptr)) {
        throw;
      }
      skip(row, missing.what());
    }
  }

  void replay(const ManifestRow& row, const Case& stored) {
    using Mode = ReplayOptions::Mode;
    // cvise must not slip from one kind of failure to another.
    const auto kind = options_.mode == Mode::Interesting && stored.header.rate
                          ? std::optional(stored.header.rate->kind)
                          : std::nullopt;
    const Replayer::Result result =
        replayer_.replay(stored, row.path, row.choice, options_.runs,
                         options_.mode == Mode::Plain && !row.expect, kind);
    const auto& [target, tally, runner] = result;
    const Outcome outcome = outcome_of(tally.fails > 0, tally.failure.kind == row.expect, row);
    summary_.backend =
        summary_.backend.empty() || summary_.backend == target.name() ? target.name() : "several";
    const std::string label =
        label_of(target.name(), target.header().faults, target.header().careless);
    const std::string rate = describe_rate(tally.fails, tally.runs);
    note({row.path, label, outcome, rate, row.note,
          tally.fails > 0 ? record(row, stored, result, label) : ""});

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

  /// Returns the finding's id.
  std::string record(const ManifestRow& row, const Case& stored, const Replayer::Result& result,
                     const std::string& label) {
    const auto& [target, tally, runner] = result;
    const Kind kind = *tally.failure.kind;
    const std::string name = "case-" + std::to_string(summary_.findings.size()) + ".case";
    Finding finding{.id = finding_id(target.name(), kind,
                                     trigger_of(stored.program, target.capabilities().lazy)),
                    .kind = kind,
                    .known = kind == row.expect,
                    .original = name,
                    .reduced = name,
                    .statements = statement_count(stored),
                    .fails = tally.fails,
                    .runs = tally.runs,
                    .detail = tally.failure.detail,
                    .replay = target.replay_command(folder_ / name),
                    .target = label,
                    .source = row.path,
                    .note = row.note,
                    .link = row.link};
    if (!folder_.empty()) {
      Case copy = stored;
      copy.header = target.header();
      copy.header.notes = stored.header.notes;
      copy.header.warm_runs = stored.header.warm_runs;
      copy.header.rate = Rate{kind, tally.fails, tally.runs};
      write_file(folder_ / name, print_case(copy));
      attach_log(finding, tally.failure, folder_);
      add_evidence(finding, stored, tally.failure, runner, target.capabilities());
    }
    return summary_.findings.emplace_back(std::move(finding)).id;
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

int64_t runs_to_see(const Rate& rate) {
  // The measured rate may be too high by chance, so this takes one standard error off it.
  const auto fails = static_cast<double>(rate.fails);
  const double low = std::max(fails - std::sqrt(fails), 0.2) / static_cast<double>(rate.runs);
  const double runs = std::ceil(std::log(0.01) / std::log1p(-low));
  return static_cast<int64_t>(std::clamp<double>(runs, kRunsForRate, kMostRuns));
}

Replayer::Started& Replayer::start(const TargetChoice& choice) {
  // One idle worker at a time, since each holds memory on the GPU.
  for (Started& other : started_) {
    if (other.choice != choice && other.runner) {
      other.runner->stop();
    }
  }
  const auto found = std::ranges::find(started_, choice, &Started::choice);
  Started& started = found != started_.end() ? *found : started_.emplace_back(Started{choice});
  if (!started.target && started.missing.empty()) {
    try {
      started.target = std::make_unique<Target>(choice);
      started.runner = std::move(started.target->make_runners(1).front());
    } catch (const BackendMissing& missing) {
      started.missing = missing.what();
    }
  }
  return started.target ? started : throw BackendMissing(started.missing);
}

Replayer::Result Replayer::replay(const Case& stored, const std::filesystem::path& path,
                                  const TargetChoice& choice, std::optional<int64_t> runs,
                                  bool wants_rate, std::optional<Kind> kind) {
  const Started& started = start(choice);
  const Trial trial = trial_of_file(stored, path, started.target->capabilities());
  const std::optional<Rate>& rate = stored.header.rate;
  const auto begun = Clock::now();
  const auto enough = [&](const Tally& tally) {
    if (interrupted() || (tally.fails > 0 && !wants_rate)) {
      return true;
    }
    if (runs || tally.fails > 0) {
      return tally.runs >= runs.value_or(kRunsForRate);
    }
    return rate ? tally.runs >= runs_to_see(*rate)
                : tally.runs >=
                      (Clock::now() - begun < kTimeWithoutRate ? kRunsWithoutRate : kRunsForRate);
  };
  Tally tally = repeat(*started.runner, trial, kind, enough);
  if (tally.fails > 0) {
    started.runner->restart();
  } else if (interrupted()) {
    throw EnvironmentError("the replay was interrupted");
  }
  return {*started.target, std::move(tally), *started.runner};
}

uint64_t Replayer::executions() const {
  uint64_t total = 0;
  for (const Started& started : started_) {
    total += started.runner ? started.runner->executions() : 0;
  }
  return total;
}

int run_replay(const ReplayOptions& options, Console& console) {
  return ReplayRun(options, console).run();
}

}  // namespace gpufuzz
