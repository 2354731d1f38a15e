#include "harness/campaign/campaign.h"

#include <atomic>

#include "harness/campaign/feed.h"
#include "harness/campaign/triage.h"
#include "harness/interrupt.h"
#include "harness/parallel.h"
#include "program/files.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

/// How many of the cases that a worker ran before a failure are tried as its cause.
constexpr size_t kRememberedCases = 1000;

/// One worker, and the thread that feeds it.
struct Lane {
  std::unique_ptr<WorkerRunner> runner;
  std::mutex running;  ///< Held while it runs a case of the search.
  /// The cases and rounds that its worker has run, up to the one that was judged last.
  std::deque<std::pair<uint64_t, uint64_t>> past;
  uint64_t generation = 0;
  std::optional<uint64_t> failed;  ///< The last case that did; its other rounds add nothing.
};

/// A case that a worker has run, and that is yet to be judged.
struct Finished {
  ReadyCase ready;
  uint64_t generation;  ///< Of that worker.
  Execution execution;
};

class Campaign {
 public:
  Campaign(Target& target, const CampaignOptions& options, Console& console)
      : target_(target),
        options_(options),
        console_(console),
        generation_(options.generation.for_backend(target.capabilities())),
        source_(generation_, options.seed),
        lanes_(options.jobs.value_or(target.default_jobs())) {}

  CampaignResult run() {
    std::vector<std::pair<ManifestRow, Case>> known;
    for (const ManifestRow& row :
         options_.corpus.empty() ? std::vector<ManifestRow>() : read_manifest(options_.corpus)) {
      known.emplace_back(row, read_case(row.path));
    }
    folder_ = create_output_folder(options_.out);
    triage_.emplace(target_, TriageOptions{folder_, options_.reduce, options_.reduce_time},
                    console_);
    for (const auto& [row, known_case] : known) {
      triage_->add_known(row, known_case);
    }
    begin_summary();
    try {
      search();
    } catch (const EnvironmentError& error) {
      summary_.error = error.what();
    }
    summary_.seconds = seconds();
    for (Lane& lane : lanes_) {
      summary_.executions += lane.runner->executions();
    }
    if (summary_.error.empty()) {
      summary_.error = blindness();
    }
    write_summary(summary_, folder_);
    console_.say(describe_summary(summary_) + "; results in " + folder_.string());
    return {summary_, folder_};
  }

 private:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void begin_summary() {
    const Header header = target_.header();
    summary_ = {target_.name(),  header.seen,   header.faults,
                header.careless, options_.seed, lanes_.size()};
    summary_.modes = generation_.stress & target_.capabilities().stress;
    console_.say("gpufuzz: " + target_.label() + ", seed " + std::to_string(options_.seed) + ", " +
                 counted(lanes_.size(), "job") +
                 (target_.passed_over().empty() ? "" : " (" + target_.passed_over() + ")"));
  }

  void search() {
    auto runners = target_.make_runners(lanes_.size());
    for (size_t i = 0; i < lanes_.size(); ++i) {
      lanes_[i].runner = std::move(runners[i]);
    }
    Feed feed(source_, target_.capabilities(),
              {options_.shard, options_.shards, options_.cases.value_or(UINT64_MAX)},
              usable_cores());
    start_ = Clock::now();
    in_parallel(lanes_.size(), [&](size_t i) {
      try {
        work(lanes_[i], feed);
      } catch (...) {
        stopped_ = true;
        throw;
      }
    });
  }

  bool over() const {
    return stopped_ || interrupted() || (options_.time && Clock::now() - start_ >= *options_.time);
  }

  /// Judges each case, and fetches the one after the next, while the worker runs the next.
  void work(Lane& lane, Feed& feed) {
    std::optional<Finished> last;
    Rounds rounds(feed, source_, target_.capabilities());
    std::optional<ReadyCase> ready = rounds.next();
    while ((ready && !over()) || last) {
      std::optional<Finished> current;
      std::optional<Verdict> verdict;
      {
        const std::lock_guard running(lane.running);
        if (ready && !over()) {
          lane.runner->submit(ready->trial);
          current.emplace(Finished{std::move(*ready), lane.runner->generation()});
          ready.reset();
        }
        if (last) {
          verdict = judge_and_count(lane, *last);
        }
        if (!verdict || !verdict->kind) {
          last.reset();
        }
        if (current) {
          ready = rounds.next();
          current->execution = lane.runner->collect();
        }
      }
      if (last && std::exchange(lane.failed, last->ready.index) != last->ready.index) {
        rounds.give_up(last->ready.index);
        handle_failure(lane, last->ready, std::move(*verdict));
      }
      last = std::move(current);
    }
  }

  Verdict judge_and_count(Lane& lane, const Finished& finished) {
    if (std::exchange(lane.generation, finished.generation) != finished.generation) {
      lane.past.clear();
    }
    lane.past.emplace_back(finished.ready.index, finished.ready.round);
    if (lane.past.size() > kRememberedCases) {
      lane.past.pop_front();
    }
    Verdict verdict = judge(finished.ready.trial, 0, finished.execution, target_.capabilities());
    count(finished.ready, verdict);
    return verdict;
  }

  void count(const ReadyCase& ready, const Verdict& verdict) {
    const std::lock_guard lock(counting_);
    FamilyTotals& family = summary_.families[std::string(ready.source.family)];
    // Later rounds are further executions of a case that is counted already.
    const uint64_t cases = ready.round == 0 ? 1 : 0;
    family.cases += cases;
    family.undetermined += ready.undetermined;
    summary_.out_of_memory += verdict.excused ? cases : 0;
    for (const Stress mode : summary_.modes.values()) {
      summary_.stress[mode] += verdict.stress[mode];
      summary_.stressed_cases[mode] += verdict.stress[mode] > 0 ? cases : 0;
    }
    if (const double now = seconds(); now - summary_.seconds > 0.1) {
      summary_.seconds = now;
      console_.progress(describe_progress(summary_));
    }
  }

  void handle_failure(Lane& lane, ReadyCase& ready, Verdict verdict) {
    const auto past = [&] {
      std::vector<Program> programs;
      for (size_t i = 0; i + 1 < lane.past.size(); ++i) {
        const auto [index, round] = lane.past[i];
        programs.push_back(source_.round_of(source_(index), index, round).generated.program);
      }
      return programs;
    };
    const auto alone = [&](const std::function<void()>& action) {
      std::vector<std::unique_lock<std::mutex>> paused;
      for (Lane& other : lanes_) {
        paused.emplace_back(other.running);
        other.runner->stop();
      }
      action();
    };
    const Failure failure{
        ready.index, seconds(), std::move(ready.source.generated), std::move(verdict), *lane.runner,
        past,        alone};
    const std::lock_guard one_at_a_time(triaging_);
    if (stopped_ || (interrupted() && !triage_->findings().empty())) {
      return;
    }
    const bool blamed = triage_->consider(failure);
    const std::lock_guard lock(counting_);
    summary_.lost_cases += blamed || ready.round > 0 ? 0 : 1;
    const bool announced = summary_.findings.size() != triage_->findings().size();
    summary_.findings = triage_->findings();
    stopped_ = stopped_ || summary_.new_findings() >= options_.max_findings;
    if (announced) {
      write_summary(summary_, folder_);
    }
  }

  /// Why the run shows nothing, if that is so.
  std::string blindness() const {
    if (summary_.totals().cases == summary_.lost_cases + summary_.out_of_memory) {
      return "the run was blind: no case ran to its end";
    }
    for (const Stress mode : options_.generation.stress.value_or(StressModes()).values()) {
      if (summary_.stress[mode] == 0) {
        return "the run was blind: the stress mode " + name_of(mode) + " never took effect";
      }
    }
    return "";
  }

  Target& target_;
  const CampaignOptions& options_;
  Console& console_;
  GeneratorOptions generation_;
  CaseSource source_;
  std::vector<Lane> lanes_;
  std::filesystem::path folder_;
  Clock::time_point start_ = Clock::now();
  std::atomic<bool> stopped_{false};
  std::mutex counting_;
  Summary summary_;
  std::mutex triaging_;
  std::optional<Triage> triage_;
};

}  // namespace

GeneratorOptions GenerationChoice::for_backend(const Capabilities& backend) const {
  if (const StressModes lacking = stress.value_or(StressModes()) - backend.stress;
      !lacking.empty()) {
    throw EnvironmentError(backend.name + " lacks the stress mode " + join(lacking.names()) +
                           "; it has " +
                           (backend.stress.empty() ? "none" : join(backend.stress.names())));
  }
  GeneratorOptions options{backend,    families, stress.value_or(StressModes::all()),
                           statements, elements, from};
  for (const Op op : skipped_ops.values()) {
    options.backend.dtypes_of(op) = {};
  }
  return options;
}

CampaignResult run_campaign(Target& target, const CampaignOptions& options, Console& console) {
  return Campaign(target, options, console).run();
}

int exit_status_of(const Summary& summary) {
  if (summary.new_findings() > 0) {
    return kNewFinding;
  }
  return summary.error.empty() ? kNothingNew : throw EnvironmentError(summary.error);
}

}  // namespace gpufuzz
