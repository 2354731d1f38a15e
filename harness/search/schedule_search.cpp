#include "harness/search/schedule_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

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
  Search(const SearchOptions& options, std::ostream& log)
      : options_(options), log_(log), subject_(options.setup) {}

  int report() {
    try {
      if (subject_.start()) {
        log_ << describe_calm_runs(subject_) << std::flush;
        find(kDefaultSearchRuns);
        if (outcome_.finding) {
          reduce(*outcome_.finding);
        }
      } else {
        outcome_.finding = calm_out_of_memory(subject_);
      }
      add_memory_report(outcome_, subject_);
    } catch (const Interrupted&) {
      log_ << "interrupted\n";
    }
    if (!outcome_.finding) {
      refuse_blind_pass(outcome_, subject_, options_.modes, options_.named_modes);
    }
    save();
    log_ << "\n" << describe_outcome(outcome_, subject_);
    if (outcome_.finding) {
      log_ << "\nTo see it again: " << replay_command(folder_) << "\n";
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
  /// Leaves the first failure that comes again in the outcome, or else the first of all.
  void find(int default_runs) {
    const int runs =
        options_.runs.value_or(options_.time ? std::numeric_limits<int>::max() : default_runs);
    const Clock::time_point start = Clock::now();
    while (!options_.modes.empty() && outcome_.stressed_runs < runs && !confirmed_ &&
           (!options_.time || Clock::now() - start < *options_.time)) {
      const Actions actions =
          propose(outcome_.stressed_runs, options_.modes, subject_.calm_run().counts);
      Verdict verdict = subject_.prepare(actions)({});
      ++outcome_.stressed_runs;
      if (verdict.kind) {
        // What changed may be the time of day, and then a calm run shows it too.
        const int64_t needed = verdict.command->succeeded() ? CommandSubject::kCalmRuns : 0;
        subject_.calm_runs_up_to(std::max(subject_.calm_rate().runs + 1, needed));
        verdict = subject_.judge(verdict.command, actions);
      }
      log_ << fmt::format("run {}: {} ({})\n", outcome_.stressed_runs,
                          verdict.kind ? name_of(*verdict.kind) : "nothing",
                          describe_stress(verdict.stress))
           << std::flush;
      if (verdict.kind) {
        confirm(actions, verdict);
      }
    }
  }

  /// Prefers single stalls, which can be shrunk. A program whose launches change from run to run
  /// may fail only under the rule that placed them.
  void confirm(const Actions& actions, const Verdict& failure) {
    if (!outcome_.finding) {
      outcome_.finding = {actions, actions, failure};
    }
    const Tester tester(subject_, *failure.kind);
    for (const Actions& form : {pin_stalls(actions, *failure.command), actions}) {
      if (!form.empty() && (confirmed_ = tester.confirm(subject_.prepare(form)))) {
        outcome_.finding = {actions, form, confirmed_->failure};
        return;
      }
    }
  }

  void reduce(ExecFinding& finding) {
    save();
    const Tester tester(subject_, *finding.failure.kind);
    const ScheduleCandidates candidates([&](const Actions& it) { return subject_.prepare(it); });
    Reducer<Actions> reducer(finding.reduced, confirmed_.value_or(Tally()), candidates, tester);
    reducer.on_progress = [&](const Best<Actions>& best, std::string_view /*pass*/) {
      finding.reduced = best.candidate;
      finding.failure = best.failure;
      save();
    };
    if (confirmed_) {
      log_ << fmt::format("shrinking {} actions\n", finding.reduced.size()) << std::flush;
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
      log_ << "further calm runs do the same\n";
      outcome_.finding.reset();
      save();
    }
  }

  void save() {
    if (folder_.empty()) {
      folder_ = create_output_folder(options_.out);
    }
    outcome_.time = std::chrono::duration_cast<Duration>(Clock::now() - start_);
    write_outcome(folder_, outcome_, subject_);
  }

  const SearchOptions& options_;
  std::ostream& log_;
  const Clock::time_point start_ = Clock::now();
  CommandSubject subject_;
  Outcome outcome_;
  std::optional<Tally> confirmed_;  ///< The runs in which the finding was seen again.
  std::filesystem::path folder_;
};

}  // namespace

int search_and_report(const SearchOptions& options, std::ostream& log) {
  return Search(options, log).report();
}

int test_if_interesting(const SearchOptions& options, std::ostream& log) {
  try {
    const bool interesting = Search(options, log).is_interesting();
    log << (interesting ? "interesting\n" : "not interesting\n");
    return interesting ? 0 : 1;
  } catch (const Interrupted&) {
    throw EnvironmentError("interrupted");
  }
}

}  // namespace gpufuzz::exec
