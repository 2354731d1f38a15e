#include "harness/search/campaign.h"

#include <algorithm>
#include <atomic>

#include "generators/families.h"
#include "harness/run/parallel.h"
#include "harness/search/blindness.h"
#include "harness/search/search_thread.h"
#include "harness/triage/triage.h"
#include "program/files.h"

namespace gpufuzz {
namespace {

/// While a search with a time limit lasts, no failure gets its turn once matching and reducing have
/// had this share of the workers' time.
constexpr double kTriageShare = 0.3;

/// What is known of a campaign before its backend has started.
Summary planned_summary(const CampaignOptions& options, bool races) {
  Summary summary{.seed = options.seed,
                  .role = options.canary ? Role::Canary : Role::Search,
                  .started = utc_now()};
  for (const auto& [name, value] : options.baseline) {
    summary.baseline.push_back(std::string(name).append("=").append(value));
  }
  // A canary speaks for its own machine, so it is no shard and no repeat of another.
  if (!options.canary) {
    std::vector<std::string> flags = options.generation.flags();
    if (options.cases) {
      flags.push_back("--cases " + std::to_string(*options.cases));
    }
    if (races) {
      flags.emplace_back("--races");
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
        runners_(target_.make_runners(
            options.jobs.value_or(wants_huge(generation_) ? 1 : target_.default_jobs()))),
        running_(runners_.size()) {
    if (!options.baseline.empty()) {
      TargetChoice same = choice;
      same.backend = choice.worker.empty() ? target_.header().backend : "";
      baseline_.emplace(same, options.baseline);
    }
  }

  CampaignResult run() {
    const std::vector<KnownCase> known = begin();
    std::string error;
    std::exception_ptr unwritten;
    try {
      check_corpus(known);
      search();
      sight_.novel_unsorted = triage_->close();
    } catch (const WriteError& failure) {
      error = failure.what();
      unwritten = std::current_exception();
    } catch (const EnvironmentError& failure) {
      // A scheduler signals the workers too, so after an interrupt they may fail in any way.
      error = interrupted() ? "" : failure.what();
      sight_.novel_unsorted = triage_->close();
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
  /// Returns the cases of the corpus that are to be checked.
  std::vector<KnownCase> begin() {
    std::vector<KnownCase> known;
    if (!options_.corpus.empty()) {
      known = expected_failures(or_shipped_corpus(options_.corpus, remarks_), target_,
                                wants_huge(generation_) || generation_.from);
    }
    const Names gpus = target_.gpus();
    console_.say("gpufuzz: " + target_.label() + ", seed " + std::to_string(options_.seed) + ", " +
                 counted(runners_.size(), "job") +
                 (gpus.empty() ? "" : " on " + counted(gpus.size(), "GPU")) +
                 (target_.passed_over().empty() ? "" : " (" + target_.passed_over() + ")"));
    for (const std::string& remark : remarks_) {
      console_.say(remark);
    }
    folder_ = create_result_folder(options_.out, console_);
    live_.emplace(
        first_summary(), folder_, [this](Summary& summary) { add_work(summary); }, console_);
    triage_.emplace(target_,
                    TriageOptions{folder_, options_.reduce, options_.reduce_time,
                                  options_.max_findings, baseline_ ? &*baseline_ : nullptr},
                    *live_, console_);
    return known;
  }

  Summary first_summary() const {
    const Header header = target_.header();
    Summary summary = planned_summary(options_, target_.header().races);
    summary.backend = target_.name();
    summary.versions = header.seen;
    summary.faults = header.faults;
    summary.careless = header.careless;
    summary.jobs = runners_.size();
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

  TimeSpent time_spent() const {
    TimeSpent total;
    for (const auto& runner : runners_) {
      total.add(runner->time().spent());
    }
    return total;
  }

  void add_work(Summary& summary) const {
    summary.time_spent = time_spent();
    summary.time_spent[Activity::Start] += seconds_in(target_.start_time());
    for (const auto& runner : runners_) {
      summary.executions += runner->executions();
    }
  }

  Summary conclude(const std::string& error) {
    Summary summary = live_->close();
    summary.state = interrupted() ? RunState::Interrupted : RunState::Finished;
    for (const auto& runner : runners_) {
      runner->stop();
    }
    sight_.named_modes = options_.generation.stress.value_or(StressModes());
    sight_.fewest_cases = interrupted() ? 0 : options_.min_cases / options_.shards;
    if (!error.empty()) {
      summary.error = error;
    } else if (!options_.canary) {
      summary.error = blindness_of(summary, sight_);
    } else if (summary.findings.empty()) {
      summary.error = "the canary was not caught in " + counted(summary.totals().cases, "case") +
                      ", so a quiet campaign here would mean nothing";
    }
    return summary;
  }

  /// Calls `work` with each worker's number, on a thread each. If one throws, the others stop.
  void on_each_worker(const std::function<void(size_t)>& work) {
    in_parallel(runners_.size(), [&](size_t i) {
      try {
        work(i);
      } catch (...) {
        stopped_ = true;
        throw;
      }
    });
  }

  void check_corpus(const std::vector<KnownCase>& known) {
    std::atomic<size_t> next{0};
    on_each_worker([&](size_t i) {
      for (size_t row = 0; !stopped_ && !interrupted() && (row = next++) < known.size();) {
        triage_->check(known[row], *runners_[i]);
      }
    });
  }

  void search() {
    before_search_ = time_spent();
    if (options_.time) {
      search_end_ = Deadline::after(*options_.time);
      triage_end_ = search_end_.extended(options_.reduce_time);
      triage_->stop_shrinking_at(triage_end_);
      const auto give_up = triage_end_.at + overtime_for(options_.reduce_time, target_);
      for (const auto& runner : runners_) {
        runner->give_up_at(give_up);
      }
      if (baseline_) {
        baseline_->runner().give_up_at(give_up);
      }
    }
    std::vector<Bug> known = triage_->bugs();
    // The workers check the corpus in any order, which must not change the cases.
    std::ranges::sort(known, {}, &Bug::id);
    const Steering steering(std::move(known), target_.capabilities(), options_.seed);
    const CaseMaker maker{source_, steering, target_.capabilities()};
    Feed feed(maker, {options_.shard, options_.shards, options_.cases.value_or(UINT64_MAX)},
              usable_cores());
    on_each_worker([&](size_t i) {
      SearchThread thread(*runners_[i], Rounds(feed, maker), target_.capabilities());
      const auto report = [&](Judged& judged) {
        count(judged);
        if (judged.verdict.kind) {
          queue(judged, thread.history(), maker);
        }
      };
      try {
        search_with(thread, i, report);
        sort_the_rest(i);
      } catch (const Abandoned&) {
        give_up_on(thread);
        thread.step([] { return true; }, report);  // Judges what the worker did answer.
      }
    });
  }

  Desk desk_of(size_t worker) {
    const auto alone = [this](const std::function<void()>& action) {
      std::vector<std::unique_lock<std::mutex>> paused;
      for (size_t i = 0; i < runners_.size(); ++i) {
        paused.emplace_back(running_[i]);
        runners_[i]->stop();
      }
      action();
    };
    return {*runners_[worker], running_[worker], alone};
  }

  bool is_stopped() const { return stopped_ || interrupted() || triage_->has_enough(); }

  bool is_within_share() const {
    const TimeSpent now = time_spent();
    const auto since = [&](Activity activity) { return now[activity] - before_search_[activity]; };
    const double triage = since(Activity::Match) + since(Activity::Reduce);
    return !options_.time ||
           triage <= kTriageShare * (triage + since(Activity::Search) + since(Activity::Compile) +
                                     since(Activity::Idle));
  }

  /// How many workers leave the search to help with a reduction.
  size_t helpers_during_search() const {
    if (triage_->has_novel()) {
      return runners_.size();  // More failures are of no use while novel ones wait.
    }
    if (target_.capabilities().rounds == 1) {
      return 0;
    }
    // Where each candidate has to be compiled, one worker would take minutes over a reduction.
    const double share = options_.time ? kTriageShare : 1;
    return static_cast<size_t>(share * static_cast<double>(runners_.size()));
  }

  void search_with(SearchThread& thread, size_t worker,
                   const std::function<void(Judged&)>& report) {
    const Desk desk = desk_of(worker);
    const auto is_over = [&] { return is_stopped() || search_end_.passed(); };
    for (bool more = true; more;) {
      std::unique_lock running(desk.running);
      more = thread.step(is_over, report);
      running.unlock();
      while (triage_->has_waiting() && !is_over() && is_within_share() &&
             triage_->take_turn(desk)) {
      }
      if (triage_->is_busy()) {
        triage_->assist(desk.runner, helpers_during_search());
      }
    }
  }

  /// After the search, the failures that wait get all of the workers' time.
  void sort_the_rest(size_t worker) {
    const Desk desk = desk_of(worker);
    const auto may_begin = [&] { return !is_stopped() && !triage_end_.passed(); };
    while (triage_->is_busy() || (triage_->has_waiting() && may_begin())) {
      if (!may_begin() || !triage_->has_waiting() || !triage_->take_turn(desk)) {
        triage_->assist(desk.runner);
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
    }
  }

  void give_up_on(SearchThread& thread) {
    if (const auto stuck = thread.take_stuck(); stuck && !interrupted()) {
      const auto& [ready, waited] = *stuck;
      const Verdict silence{.detail = "its worker had not answered when the time ran out"};
      count({ready, silence});
      live_->update(
          [&, seconds = seconds_in(waited), is_first = ready.round == 0](Summary& summary) {
            summary.unanswered += is_first ? 1 : 0;
            sight_.stuck_seconds = std::max(sight_.stuck_seconds, seconds);
          });
      triage_->lose(ready.index, ready.source.generated, silence);
    }
  }

  void count(const Judged& judged) {
    const ReadyCase& ready = judged.ready;
    const Verdict& verdict = judged.verdict;
    // Later rounds are further executions of a case that is counted already.
    const uint64_t cases = ready.round == 0 ? 1 : 0;
    constexpr EnumSet<Kind> kWithoutValues{Kind::Crash, Kind::Hang, Kind::Error, Kind::Oom};
    live_->update([&](Summary& summary) {
      FamilyTotals& family = summary.families[std::string(ready.source.family)];
      family.cases += cases;
      family.undetermined += ready.undetermined;
      summary.out_of_memory += verdict.excused ? cases : 0;
      summary.unanswered += verdict.kind && kWithoutValues.has(*verdict.kind) ? cases : 0;
      summary.avoided_cases += ready.avoided.empty() ? 0 : cases;
      for (const std::string& id : ready.avoided) {
        std::ranges::find(summary.findings, id, &Finding::id)->avoided += cases;
      }
      for (const Stress mode : summary.modes.values()) {
        summary.stress[mode] += verdict.stress[mode];
        summary.stressed_cases[mode] += verdict.stress[mode] > 0 ? cases : 0;
        sight_.planned_cases[mode] += ready.planned.has(mode) ? cases : 0;
      }
      if (cases > 0) {
        summary.coverage.add_case(ready.traits, ready.index, options_.shards);
      }
    });
  }

  void queue(Judged& failed, const History& history, const CaseMaker& maker) {
    const auto past = [history, &maker] {
      std::vector<Program> programs;
      for (const auto& [index, round] : history) {
        programs.push_back(maker.program(index, round));
      }
      return programs;
    };
    const uint64_t index = failed.ready.index;
    try {
      triage_->add({index,
                    live_->seconds(),
                    {std::move(failed.ready.source.generated), failed.verdict},
                    past});
    } catch (const WriteError& error) {
      throw WriteError(std::string(error.what()) + "; case " + std::to_string(index) + " failed (" +
                       failed.verdict.detail +
                       "), and gen prints it, given this run's flags and --seed " +
                       std::to_string(options_.seed) + " --index " + std::to_string(index));
    }
  }

  Target target_;
  const CampaignOptions& options_;
  Console& console_;
  Names remarks_;  ///< For the lines after the first.
  GeneratorOptions generation_;
  CaseSource source_;
  std::vector<std::unique_ptr<WorkerRunner>> runners_;
  std::vector<std::mutex> running_;  ///< See Desk.
  std::optional<Baseline> baseline_;
  std::filesystem::path folder_;
  Deadline search_end_;
  Deadline triage_end_;
  TimeSpent before_search_;
  std::atomic<bool> stopped_{false};
  Sight sight_;  ///< While the search lasts, it changes only inside an update of the summary.
  std::optional<LiveSummary> live_;
  std::optional<Triage> triage_;
};

}  // namespace

void report_failed_start(const TargetChoice& choice, const CampaignOptions& options,
                         const EnvironmentError& error) {
  if (options.out_named) {
    Summary summary = planned_summary(options, choice.races);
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
