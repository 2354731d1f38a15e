#include "harness/exec/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "harness/exec/outcome.h"
#include "harness/exec/strategy.h"
#include "harness/interrupt.h"
#include "program/files.h"

namespace gpufuzz::exec {
namespace {

constexpr int kDefaultSearchRuns = 10;
/// A reducer calls thousands of times, and most of its candidates are not interesting.
constexpr int kDefaultInterestingRuns = 5;
constexpr int kConfirmingRuns = 4;
constexpr int kMeasuringRuns = 10;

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
    return confirmed_after_ > 0 && subject_.calm_rate().fails == 0;
  }

 private:
  std::optional<Run> try_failing(const Actions& actions, Kind kind) {
    Run run = subject_.run(actions);
    const auto deviation = subject_.judge(run, actions);
    return deviation && deviation->kind == kind ? std::optional(std::move(run)) : std::nullopt;
  }

  /// Leaves the first deviation that comes again in the outcome, or else the first of all.
  void find(int default_runs) {
    const int runs =
        options_.runs.value_or(options_.time ? std::numeric_limits<int>::max() : default_runs);
    const Clock::time_point start = Clock::now();
    while (!options_.modes.empty() && outcome_.stressed_runs < runs && confirmed_after_ == 0 &&
           (!options_.time || Clock::now() - start < *options_.time)) {
      const Actions actions =
          propose(outcome_.stressed_runs, options_.modes, subject_.calm_run().counts);
      Run run = subject_.run(actions);
      ++outcome_.stressed_runs;
      const std::string effects = describe_stress(stress_in(run));
      if (subject_.judge(run, actions)) {
        // What changed may be the time of day, and then a calm run shows it too.
        const int needed = run.succeeded() ? Subject::kCalmRuns : 0;
        subject_.calm_runs_up_to(std::max(subject_.calm_rate().runs + 1, needed));
      }
      const auto deviation = subject_.judge(run, actions);
      log_ << fmt::format("run {}: {} ({})\n", outcome_.stressed_runs,
                          deviation ? name_of(deviation->kind) : "nothing", effects)
           << std::flush;
      if (deviation) {
        confirm({*deviation, actions, {actions, std::move(run)}});
      }
    }
  }

  /// Prefers single holds, which can be shrunk. A program whose launches change from run to run
  /// may fail only under the rule that placed them.
  void confirm(ExecFinding finding) {
    if (!outcome_.finding) {
      outcome_.finding = finding;
    }
    // A command that also fails when calm must fail several times in a row to mean anything.
    const int streak = subject_.calm_rate().fails > 0 ? 3 : 1;
    for (const Actions& actions : {pin_holds(finding.reduced), finding.original}) {
      for (int attempt = 1, in_a_row = 0; attempt <= kConfirmingRuns && !actions.empty();
           ++attempt) {
        std::optional<Run> run = try_failing(actions, finding.deviation.kind);
        in_a_row = run ? in_a_row + 1 : 0;
        if (run && in_a_row == streak) {
          finding.reduced = {actions, std::move(*run)};
          outcome_.finding = std::move(finding);
          confirmed_after_ = attempt - streak + 1;
          return;
        }
      }
    }
  }

  void measure(ExecFinding& finding, bool stop_at_first_pass) {
    for (Rate& rate = finding.rate = {};
         rate.runs < kMeasuringRuns && !(stop_at_first_pass && rate.fails < rate.runs);
         ++rate.runs) {
      if (auto run = try_failing(finding.reduced.actions, finding.deviation.kind)) {
        ++rate.fails;
        finding.reduced.run = std::move(*run);
      }
    }
  }

  void reduce(ExecFinding& finding) {
    save();
    const Trial trial = [&](const Actions& it) { return try_failing(it, finding.deviation.kind); };
    const Failure confirmed = finding.reduced;
    const bool steady = confirmed_after_ == 1;
    if (confirmed_after_ > 0) {
      log_ << fmt::format("shrinking {} actions\n", confirmed.actions.size()) << std::flush;
      shrink(finding.reduced, trial, {1, steady ? 1 : 2 * confirmed_after_});
      save();
    }
    measure(finding, steady);
    if (steady && finding.rate.fails < finding.rate.runs) {
      log_ << "that schedule is flaky; shrinking again with more runs for each step\n"
           << std::flush;
      finding.reduced = confirmed;
      finding.rate = {};
      shrink(finding.reduced, trial, {3, 1});
      measure(finding, false);
    }
    weigh_against_calm_runs(finding);
  }

  void weigh_against_calm_runs(ExecFinding& finding) {
    if (finding.rate.fails < finding.rate.runs || subject_.calm_rate().fails > 0) {
      subject_.calm_runs_up_to(kMeasuringRuns);
    }
    const Rate calm = subject_.calm_rate();
    const auto deviation = subject_.judge(finding.reduced.run, finding.reduced.actions);
    if (deviation && (calm.fails == 0 || is_clearly_above(finding.rate, calm))) {
      finding.deviation = *deviation;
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
  Subject subject_;
  Outcome outcome_;
  /// The attempts that it took to see the finding again, or 0 if it has not been.
  int confirmed_after_ = 0;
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
