#include "harness/triage/replayer.h"

#include <algorithm>

namespace gpufuzz {
namespace {

constexpr int64_t kRunsForRate = 20;

/// Where only one kind of failure counts, this many of other kinds show that it will not come.
constexpr int64_t kOtherFailures = 5;

/// A case without a rate gets 300 runs, which put a pass below 1%, as far as they fit this time.
constexpr int64_t kRunsWithoutRate = 300;
constexpr auto kTimeWithoutRate = std::chrono::seconds(3);

}  // namespace

Tally replay(const Experiment& experiment, const std::optional<Rate>& stored,
             const ReplayPlan& plan) {
  const Deadline brief = Deadline::after(kTimeWithoutRate);
  const auto enough = [&](const Tally& tally) {
    if (interrupted() || (tally.fails > 0 && !plan.wants_rate)) {
      return true;
    }
    if (tally.fails == 0 && tally.others >= kOtherFailures) {
      return true;
    }
    if (plan.runs || tally.fails > 0) {
      return tally.runs >= plan.runs.value_or(kRunsForRate);
    }
    if (stored) {
      return tally.runs >= runs_to_see(*stored);
    }
    return tally.runs >= (brief.passed() ? kRunsForRate : kRunsWithoutRate);
  };
  Tally tally =
      repeat(experiment, plan.kind ? std::optional(Symptom{*plan.kind}) : std::nullopt, enough);
  if (tally.fails == 0 && interrupted()) {
    throw EnvironmentError("the replay was interrupted");
  }
  return tally;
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
      started.subject = std::make_unique<CaseSubject>(std::vector<Runner*>{started.runner.get()},
                                                      started.target->capabilities());
    } catch (const BackendMissing& missing) {
      started.missing = missing.what();
    }
  }
  return started.target ? started : throw BackendMissing(started.missing);
}

Replayer::Result Replayer::replay(const Case& stored, const std::filesystem::path& path,
                                  const TargetChoice& choice, const ReplayPlan& plan) {
  const Started& started = start(choice);
  const Experiment experiment =
      started.subject->prepare(trial_of_file(stored, path, started.target->capabilities()));
  const TimeSheet::Entry booked(started.runner->time(), Activity::Match);
  Tally tally = gpufuzz::replay(experiment, stored.header.rate, plan);
  if (tally.fails > 0) {
    started.runner->restart();
  }
  return {*started.target, std::move(tally), *started.subject};
}

TimeSpent Replayer::time_spent() const {
  TimeSpent total;
  for (const Started& started : started_) {
    if (started.runner) {
      total.add(started.runner->time().spent());
      total[Activity::Start] += seconds_in(started.target->start_time());
    }
  }
  total[Activity::Idle] = 0;  // Only one of the workers exists at a time.
  return total;
}

uint64_t Replayer::executions() const {
  uint64_t total = 0;
  for (const Started& started : started_) {
    total += started.runner ? started.runner->executions() : 0;
  }
  return total;
}

}  // namespace gpufuzz
