#include "harness/search/schedule_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "harness/races/race_finding.h"
#include "harness/reduce/reducer.h"
#include "harness/reduce/schedule_candidates.h"
#include "harness/search/schedule_strategy.h"
#include "harness/triage/command_report.h"
#include "program/files.h"

namespace gpufuzz::exec {
namespace {

constexpr int kDefaultSearchRuns = 10;
/// A reducer calls thousands of times, and most of its candidates are not interesting.
constexpr int kDefaultInterestingRuns = 5;

class Search {
 public:
  Search(const SearchOptions& options, Console& console)
      : options_(options), console_(console), subject_(options.setup) {}

  int report() {
    try {
      if (start()) {
        console_.say(std::string(trim(describe_calm_runs(subject_))));
        aim_at_races();
        find_and_reduce();
      } else {
        outcome_.finding = calm_out_of_memory(subject_);
      }
      add_memory_report(outcome_, subject_);
    } catch (const Interrupted&) {
      console_.say("interrupted");
    }
    if (!outcome_.finding) {
      refuse_blind_pass(outcome_, subject_, options_.modes, options_.named_modes);
    }
    save();
    console_.say("\n" + std::string(trim(describe_outcome(outcome_, subject_))));
    if (outcome_.finding) {
      console_.say("\nTo see it again: " + replay_command(folder_));
    }
    return outcome_.finding ? kNewFinding : kNothingNew;
  }

  bool is_interesting() {
    // Under --memory, the question is whether it still runs out.
    const bool fits = subject_.start(true);
    if (options_.setup.memory != 0 || !fits) {
      return !fits;
    }
    find(kDefaultInterestingRuns);
    return confirmed_ && subject_.calm_rate().fails == 0;
  }

 private:
  bool start() {
    const TimeSheet::Entry booked(time_, Activity::Start);
    console_.keep_alive("running the command without stress");
    return subject_.start();
  }

  /// One run under the race checker says which launches are worth a stall. Without the checker,
  /// the search goes on as if there were no race.
  void aim_at_races() {
    if (!options_.modes.has(Stress::Stall)) {
      return;
    }
    const TimeSheet::Entry booked(time_, Activity::Search);
    Setup checked = options_.setup;
    checked.races = RaceScope::All;
    checked.timeout = subject_.timeout();
    try {
      const std::vector<RaceFinding> races = run_checked(checked, {}).findings;
      for (const RaceFinding& race : races) {
        if (const std::vector<StallRule> stalls = stalls_for(race); !stalls.empty()) {
          aimed_.push_back(stalls.front());
          console_.say("predicted: " + race.detail());
        }
      }
    } catch (const EnvironmentError& error) {
      console_.say(std::string("stalls are not aimed at races: ") + error.what());
    }
  }

  /// The aimed stalls come first, and take at most half of the runs.
  Actions next_actions(int runs) {
    const int64_t aimed = std::min<int64_t>(std::ssize(aimed_), runs / 2);
    if (outcome_.stressed_runs < aimed) {
      return {aimed_[outcome_.stressed_runs]};
    }
    return propose(outcome_.stressed_runs - aimed, options_.modes, subject_.calm_run().counts);
  }

  /// Searches until a finding is new. A known one is noted, and the search goes on.
  void find_and_reduce() {
    for (find(kDefaultSearchRuns); outcome_.finding; find(kDefaultSearchRuns)) {
      reduce(*outcome_.finding);
      if (!outcome_.finding || !move_to_known()) {
        return;
      }
    }
  }

  /// Whether the reduced finding has the signature of a row. The rest of its schedule may hold
  /// another bug, so that is tried next.
  bool move_to_known() {
    const auto row = std::ranges::find(options_.known, signature_of(*outcome_.finding),
                                       &KnownSchedule::signature);
    if (row == options_.known.end()) {
      return false;
    }
    outcome_.finding->row = row->row;
    outcome_.known.push_back(*std::exchange(outcome_.finding, std::nullopt));
    const Actions rest =
        without_effect_of(std::exchange(unshrunk_, {}), outcome_.known.back().reduced);
    confirmed_.reset();
    if (const Verdict verdict = rest.empty() ? Verdict() : subject_.prepare(rest)({});
        verdict.kind) {
      confirm(rest, verdict);
    }
    return true;
  }

  /// A failure is an occurrence of a known finding if it passes without that one's actions.
  void match_or_confirm(Actions actions, Verdict failure) {
    const TimeSheet::Entry booked(time_, Activity::Match);
    for (ExecFinding& known : outcome_.known) {
      const Actions pinned = pin_stalls(actions, *failure.command);
      if (const Actions rest = without_effect_of(pinned, known.reduced);
          rest != pinned && failure.kind == known.failure.kind) {
        actions = rest;
        failure = rest.empty() ? Verdict() : subject_.prepare(rest)({});
        if (!failure.kind) {
          ++known.occurrences;
          return;
        }
      }
    }
    confirm(actions, failure);
  }

  /// Leaves the first failure that comes again in the outcome, or else the first of all.
  void find(int default_runs) {
    const int runs =
        options_.runs.value_or(options_.time ? std::numeric_limits<int>::max() : default_runs);
    const TimeSheet::Entry booked(time_, Activity::Search);
    search_start_ = search_start_.value_or(Clock::now());
    while (!options_.modes.empty() && outcome_.stressed_runs < runs && !confirmed_ &&
           (!options_.time || Clock::now() - *search_start_ < *options_.time)) {
      const Actions actions = next_actions(runs);
      console_.keep_alive("in stressed run " + std::to_string(outcome_.stressed_runs + 1));
      Verdict verdict = subject_.prepare(actions)({});
      ++outcome_.stressed_runs;
      if (verdict.kind) {
        // What changed may be the time of day, and then a calm run shows it too.
        const int64_t needed = verdict.command->succeeded() ? CommandSubject::kCalmRuns : 0;
        subject_.calm_runs_up_to(std::max(subject_.calm_rate().runs + 1, needed));
        verdict = subject_.judge(verdict.command, actions);
      }
      console_.say(fmt::format("run {}: {} ({})", outcome_.stressed_runs,
                               verdict.kind ? name_of(*verdict.kind) : "nothing",
                               describe_stress(verdict.stress)));
      if (verdict.kind) {
        match_or_confirm(actions, verdict);
      }
    }
  }

  /// Prefers single stalls, which can be shrunk. A program whose launches change from run to run
  /// may fail only under the rule that placed them.
  void confirm(const Actions& actions, const Verdict& failure) {
    if (!outcome_.finding) {
      outcome_.finding = {actions, actions, failure};
    }
    const Tester tester(subject_, {*failure.kind});
    for (const Actions& form : {pin_stalls(actions, *failure.command), actions}) {
      if (!form.empty() && (confirmed_ = tester.confirm(subject_.prepare(form)))) {
        outcome_.finding = {actions, form, confirmed_->failure};
        unshrunk_ = form;
        return;
      }
    }
  }

  void reduce(ExecFinding& finding) {
    save();
    const TimeSheet::Entry booked(time_, Activity::Reduce);
    const Tester tester(subject_, {*finding.failure.kind});
    const ScheduleCandidates candidates([&](const Actions& it) { return subject_.prepare(it); });
    Reducer<Actions> reducer(finding.reduced, confirmed_.value_or(Tally()), candidates, tester);
    reducer.on_progress = [&](const Best<Actions>& best, std::string_view /*pass*/) {
      finding.reduced = best.candidate;
      finding.failure = best.failure;
      console_.progress("shrinking: " + counted(best.candidate.size(), "action") + " left");
      save();
    };
    if (confirmed_) {
      console_.say("shrinking " + counted(finding.reduced.size(), "action"));
    }
    const Measured<Actions> measured = confirmed_ ? reducer.reduce() : reducer.measure();
    finding.reduced = measured.candidate;
    finding.measured = measured.tally;
    if (measured.tally.fails > 0) {
      finding.failure = measured.tally.failure;
    }
    weigh_against_calm_runs(finding);
  }

  void weigh_against_calm_runs(ExecFinding& finding) {
    if (finding.measured.fails < finding.measured.runs || subject_.calm_rate().fails > 0) {
      subject_.calm_runs_up_to(finding.measured.runs);
    }
    const Tally& calm = subject_.calm_rate();
    const Verdict again = subject_.judge(finding.failure.command, finding.reduced);
    if (again.kind && (calm.fails == 0 || is_clearly_above(finding.measured, calm))) {
      finding.failure = again;
    } else {
      console_.say("further unstressed runs do the same");
      outcome_.finding.reset();
      save();
    }
  }

  void save() {
    if (folder_.empty()) {
      folder_ = create_output_folder(options_.out);
    }
    outcome_.time = std::chrono::duration_cast<Duration>(Clock::now() - start_);
    outcome_.time_spent = time_.spent();
    write_outcome(folder_, outcome_, subject_);
  }

  const SearchOptions& options_;
  Console& console_;
  const Clock::time_point start_ = Clock::now();
  CommandSubject subject_;
  Outcome outcome_;
  std::vector<StallRule> aimed_;
  std::optional<Tally> confirmed_;  ///< The runs in which the finding was seen again.
  Actions unshrunk_;                ///< The schedule of those runs.
  std::optional<Clock::time_point> search_start_;
  TimeSheet time_;
  std::filesystem::path folder_;
};

}  // namespace

int search_and_report(const SearchOptions& options, Console& console) {
  return Search(options, console).report();
}

int test_if_interesting(const SearchOptions& options, Console& console) {
  try {
    const bool interesting = Search(options, console).is_interesting();
    console.say(interesting ? "interesting" : "not interesting");
    return interesting ? 0 : 1;
  } catch (const Interrupted&) {
    throw EnvironmentError("interrupted");
  }
}

}  // namespace gpufuzz::exec
