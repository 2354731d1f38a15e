#include "harness/search/campaign.h"

#include <algorithm>
#include <atomic>

#include "generators/families.h"
#include "harness/run/interrupt.h"
#include "harness/run/parallel.h"
#include "harness/search/live_summary.h"
#include "harness/triage/triage.h"
#include "program/files.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

/// How many of the cases that a worker ran before a failure are tried as its cause.
constexpr size_t kRememberedCases = 1000;

/// A case that a worker has run, and that is yet to be judged.
struct Finished {
  ReadyCase ready;
  uint64_t generation;  ///< Of that worker.
  Execution execution;
  double seconds = 0;  ///< When it ended.
};

/// One worker, and the thread that feeds it.
struct SearchThread {
  std::unique_ptr<WorkerRunner> runner;
  std::mutex running;  ///< Held while it runs a case, except for a reduction.
  /// The cases and rounds that its worker has run, up to the one that was judged last.
  std::deque<std::pair<uint64_t, uint64_t>> past;
  uint64_t generation = 0;
  size_t judged = 0;
  std::optional<uint64_t> failed;  ///< The last case that did; its other rounds add nothing.
  std::deque<ReadyCase> ready;
  std::deque<Finished> flying;
  std::deque<Finished> finished;
};

/// What is known of a campaign before its backend has started.
Summary planned_summary(const CampaignOptions& options) {
  Summary summary{.seed = options.seed,
                  .role = options.canary ? Role::Canary : Role::Search,
                  .started = utc_now()};
  // A canary speaks for its own machine, so it is no shard and no repeat of another.
  if (!options.canary) {
    std::vector<std::string> flags = options.generation.flags();
    if (options.cases) {
      flags.push_back("--cases " + std::to_string(*options.cases));
    }
    summary.plan = {options.shard, options.shards, join(flags, " ")};
  }
  return summary;
}

class Campaign {
 public:
  Campaign(const TargetChoice& choice, const CampaignOptions& options, Console& console)
      : target_(choice),
        options_(options),
        console_(console),
        remarks_(target_.spread_over_gpus(options.jobs.value_or(SIZE_MAX))),
        generation_(options.generation.for_backend(target_.capabilities())),
        source_(generation_, options.seed),
        threads_(options.jobs.value_or(wants_huge(generation_) ? 1 : target_.default_jobs())) {}

  CampaignResult run() {
    begin();
    std::string error;
    std::exception_ptr unwritten;
    try {
      search();
    } catch (const WriteError& failure) {
      error = failure.what();
      unwritten = std::current_exception();
    } catch (const EnvironmentError& failure) {
      // A scheduler signals the workers too, so after an interrupt they may fail in any way.
      error = interrupted() ? "" : failure.what();
    }
    const Summary summary = conclude(error);
    try {
      write_summary(summary, folder_);
    } catch (const WriteError&) {
      unwritten = unwritten ? unwritten : std::current_exception();
    }
    console_.say(describe_summary(summary) + "; results in " + folder_.string());
    if (unwritten) {
      std::rethrow_exception(unwritten);
    }
    return {summary, folder_};
  }

 private:
  void begin() {
    std::vector<std::pair<ManifestRow, Case>> known;
    if (!options_.corpus.empty()) {
      for (const ManifestRow& row : read_manifest(or_shipped_corpus(options_.corpus, remarks_))) {
        known.emplace_back(row, read_case(row.path));
      }
    }
    const Names gpus = target_.gpus();
    console_.say("gpufuzz: " + target_.label() + ", seed " + std::to_string(options_.seed) + ", " +
                 counted(threads_.size(), "job") +
                 (gpus.empty() ? "" : " on " + counted(gpus.size(), "GPU")) +
                 (target_.passed_over().empty() ? "" : " (" + target_.passed_over() + ")"));
    for (const std::string& remark : remarks_) {
      console_.say(remark);
    }
    folder_ = create_result_folder(options_.out, console_);
    const auto save = [this](const std::vector<Finding>& all) { live_->set_findings(all); };
    triage_.emplace(
        target_,
        TriageOptions{folder_, options_.reduce, options_.reduce_time, options_.max_findings, save},
        console_);
    for (const auto& [row, known_case] : known) {
      triage_->add_known(row, known_case);
    }
    live_.emplace(first_summary(), folder_, console_);
  }

  Summary first_summary() const {
    const Header header = target_.header();
    Summary summary = planned_summary(options_);
    summary.backend = target_.name();
    summary.versions = header.seen;
    summary.faults = header.faults;
    summary.careless = header.careless;
    summary.jobs = threads_.size();
    summary.modes = generation_.stress & target_.capabilities().stress;
    summary.state = RunState::Running;
    summary.gpus = target_.gpus();
    // An op that could have come up, and never does, is shown with a count of 0.
    for (const Op op : all_of<Op>()) {
      if (!generation_.backend.ops[static_cast<size_t>(op)].empty()) {
        summary.coverage.ops[name_of(op)] = 0;
      }
    }
    return summary;
  }

  Summary conclude(const std::string& error) {
    Summary summary = live_->close();
    summary.state = interrupted() ? RunState::Interrupted : RunState::Finished;
    summary.executions = 0;
    for (SearchThread& thread : threads_) {
      summary.executions += thread.runner->executions();
      thread.runner->stop();
    }
    summary.error = error.empty() ? blindness(summary) : error;
    return summary;
  }

  void search() {
    auto runners = target_.make_runners(threads_.size());
    for (size_t i = 0; i < threads_.size(); ++i) {
      threads_[i].runner = std::move(runners[i]);
    }
    Feed feed(source_, target_.capabilities(),
              {options_.shard, options_.shards, options_.cases.value_or(UINT64_MAX)},
              usable_cores());
    in_parallel(threads_.size(), [&](size_t i) {
      try {
        work(threads_[i], feed);
      } catch (...) {
        stopped_ = true;
        throw;
      }
    });
  }

  bool over() const {
    return stopped_ || interrupted() || (options_.time && live_->elapsed() >= *options_.time);
  }

  /// Where each candidate has to be compiled, one worker would take minutes over a reduction.
  bool reduces_together() const { return target_.capabilities().rounds > 1; }

  void fetch(SearchThread& thread, Rounds& rounds) const {
    // A failure waits for up to two batches, so they start small and grow with the campaign.
    const size_t batch = std::min(target_.capabilities().in_flight, 1 + thread.judged / 16);
    while (thread.ready.size() < batch && !over()) {
      std::optional<ReadyCase> next = rounds.next();
      if (!next) {
        return;
      }
      thread.ready.push_back(std::move(*next));
    }
  }

  void submit(SearchThread& thread) const {
    // A case that ended its worker is dealt with first, since the next worker is slow to start.
    if (!thread.finished.empty() &&
        thread.finished.back().execution.fate != Execution::Fate::Answered) {
      return;
    }
    // Judging stops at each failure, and the worker must not run ever further ahead of it.
    while (!over() && !thread.ready.empty() &&
           thread.finished.size() <= target_.capabilities().in_flight &&
           thread.runner->has_room_for(thread.ready.front().trial)) {
      thread.runner->submit(thread.ready.front().trial);
      thread.flying.push_back({std::move(thread.ready.front()), thread.runner->generation()});
      thread.ready.pop_front();
    }
  }

  void collect(SearchThread& thread) {
    while (!thread.flying.empty()) {
      Finished& oldest = thread.flying.front();
      if (oldest.generation != thread.runner->generation()) {
        // Its worker ended before it got there.
        thread.ready.push_front(std::move(thread.flying.back().ready));
        thread.flying.pop_back();
        continue;
      }
      oldest.execution = thread.runner->collect();
      oldest.seconds = live_->seconds();
      thread.finished.push_back(std::move(oldest));
      thread.flying.pop_front();
    }
  }

  /// Returns the verdict on the first case that fails, which stays first among the finished.
  std::optional<Verdict> judge_until_failure(SearchThread& thread) {
    for (; !thread.finished.empty(); thread.finished.pop_front()) {
      if (Verdict verdict = judge_and_count(thread, thread.finished.front()); verdict.kind) {
        return verdict;
      }
    }
    return std::nullopt;
  }

  /// While the worker runs some cases, this judges those before them and fetches the next.
  void work(SearchThread& thread, Feed& feed) {
    Rounds rounds(feed, source_, target_.capabilities());
    fetch(thread, rounds);
    while ((!thread.ready.empty() && !over()) || !thread.finished.empty()) {
      if (reduces_together()) {
        triage_->assist(*thread.runner);
      }
      std::unique_lock running(thread.running);
      submit(thread);
      std::optional<Verdict> verdict = judge_until_failure(thread);
      fetch(thread, rounds);
      collect(thread);
      running.unlock();
      if (verdict) {
        Finished& failed = thread.finished.front();
        if (std::exchange(thread.failed, failed.ready.index) != failed.ready.index) {
          rounds.give_up(failed.ready.index);
          handle_failure(thread, failed, std::move(*verdict));
        }
        thread.finished.pop_front();
      }
    }
    while (reduces_together() && triage_->is_busy()) {
      triage_->assist(*thread.runner);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  Verdict judge_and_count(SearchThread& thread, const Finished& finished) {
    if (std::exchange(thread.generation, finished.generation) != finished.generation) {
      thread.past.clear();
    }
    thread.past.emplace_back(finished.ready.index, finished.ready.round);
    if (thread.past.size() > kRememberedCases) {
      thread.past.pop_front();
    }
    Verdict verdict = judge(finished.ready.trial, 0, finished.execution, target_.capabilities());
    if (verdict.killed && interrupted()) {
      return {};  // The signal that ends the campaign reached its worker too.
    }
    ++thread.judged;
    live_->count(finished.ready, verdict);
    return verdict;
  }

  void handle_failure(SearchThread& thread, Finished& failed, Verdict verdict) {
    ReadyCase& ready = failed.ready;
    const auto past = [&] {
      std::vector<Program> programs;
      for (size_t i = 0; i + 1 < thread.past.size(); ++i) {
        const auto [index, round] = thread.past[i];
        programs.push_back(source_.round_of(source_(index), index, round).generated.program);
      }
      return programs;
    };
    const auto alone = [&](const std::function<void()>& action) {
      std::vector<std::unique_lock<std::mutex>> paused;
      for (SearchThread& other : threads_) {
        paused.emplace_back(other.running);
        other.runner->stop();
      }
      action();
    };
    const Failure failure{ready.index,
                          failed.seconds,
                          std::move(ready.source.generated),
                          std::move(verdict),
                          *thread.runner,
                          thread.running,
                          past,
                          alone};
    if (stopped_) {
      return;
    }
    if (sort_out(failure) == Triage::Result::Lost && ready.round == 0) {
      live_->count_lost();
    }
    if (triage_->has_enough()) {
      stopped_ = true;
    }
  }

  /// Whatever goes wrong on the way, the failing case is kept or can be made again.
  Triage::Result sort_out(const Failure& failure) {
    try {
      const Triage::Result result = triage_->consider(failure);
      if (result == Triage::Result::Unsorted) {
        live_->add_unsorted(triage_->set_aside(failure));
      }
      return result;
    } catch (const WriteError& error) {
      const std::string index = std::to_string(failure.index);
      throw WriteError(std::string(error.what()) + "; case " + index + " failed (" +
                       failure.verdict.detail +
                       "), and gen prints it, given this run's flags and --seed " +
                       std::to_string(options_.seed) + " --index " + index);
    } catch (const EnvironmentError&) {
      live_->add_unsorted(triage_->set_aside(failure));
      throw;
    }
  }

  /// Why the run shows nothing, if that is so.
  std::string blindness(const Summary& summary) const {
    if (options_.canary) {
      return summary.findings.empty()
                 ? "the canary was not caught in " + counted(summary.totals().cases, "case") +
                       ", so a quiet campaign here would mean nothing"
                 : "";
    }
    if (summary.totals().cases == summary.lost_cases + summary.out_of_memory) {
      return "the run was blind: no case ran to its end";
    }
    for (const Stress mode : options_.generation.stress.value_or(StressModes()).values()) {
      if (summary.stress[mode] == 0) {
        return "the run was blind: the stress mode " + name_of(mode) + " never took effect";
      }
    }
    return "";
  }

  Target target_;
  const CampaignOptions& options_;
  Console& console_;
  Names remarks_;  ///< For the lines after the first.
  GeneratorOptions generation_;
  CaseSource source_;
  std::vector<SearchThread> threads_;
  std::filesystem::path folder_;
  std::atomic<bool> stopped_{false};
  std::optional<LiveSummary> live_;
  std::optional<Triage> triage_;
};

}  // namespace

void report_failed_start(const TargetChoice& choice, const CampaignOptions& options,
                         const EnvironmentError& error) {
  if (options.out_named) {
    Summary summary = planned_summary(options);
    summary.backend = choice.name();
    summary.faults = choice.faults.value_or(Names());
    summary.careless = choice.careless;
    summary.error = error.what();
    write_summary(summary, create_output_folder(options.out));
  }
}

CampaignResult run_campaign(const TargetChoice& choice, const CampaignOptions& options,
                            Console& console) {
  std::optional<Campaign> campaign;
  try {
    campaign.emplace(choice, options, console);
  } catch (const EnvironmentError& error) {
    report_failed_start(choice, options, error);
    throw;
  }
  return campaign->run();
}

int exit_status_of(const Summary& summary) {
  if (summary.new_findings() > 0) {
    return kNewFinding;
  }
  return summary.error.empty() ? kNothingNew : throw EnvironmentError(summary.error);
}

}  // namespace gpufuzz
