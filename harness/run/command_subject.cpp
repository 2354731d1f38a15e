#include "harness/run/command_subject.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <csignal>

namespace gpufuzz::exec {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstTimeout = 1h;
/// Stalls at most double a run. The rest is for a machine that is busy with other work.
constexpr int kTimeoutFactor = 10;
constexpr Duration kTimeoutMargin = 20s;
/// A command that fails two runs in three still passes one of these 99 times in 100.
constexpr int kMostCalmRuns = 12;
/// Eight, less the library's own stream and one for the driver.
constexpr int kStreamsInDefaultQueues = 6;

/// An uncaught exception or a failed assertion aborts, and is as deliberate as an exit status.
bool failed_cleanly(const Run& run) {
  return run.ending && !run.succeeded() && (!run.ending->signalled || run.ending->code == SIGABRT);
}

bool takes_memory_away(const Actions& actions, const Run& run) {
  const StressCounts effects = stress_in(run);
  return std::ranges::any_of(actions, [&](const Action& action) {
    return std::holds_alternative<Shortage>(action) && effects[mode_of(action)] > 0;
  });
}

}  // namespace

bool CommandSubject::start(bool hurried) {
  const std::string name = in_quotes(setup_.command.front());
  Run first = run({});
  if (!first.succeeded() && first.refusals() > 0) {
    calm_run_ = std::move(first);
    return false;
  }
  require_cuda_use(setup_, first);
  if (!first.ending) {
    throw InputError(name + " is " + first.describe_end() +
                     " without any stress; shorten it or raise --timeout");
  }
  slowest_calm_run_ = first.time;
  if (hurried) {
    learn_from(std::move(first));
  } else {
    // A first run fills caches and may print other things, but its failure counts.
    if (!first.succeeded()) {
      learn_from(std::move(first));
    }
    while (std::ssize(calm_outputs_) < kCalmRuns && calm_rate_.runs < kMostCalmRuns) {
      learn_from(run({}));
    }
  }
  if (calm_outputs_.empty()) {
    throw InputError(name + " fails without any stress, so there is nothing to compare with (" +
                     calm_failure_ + ")");
  }
  return true;
}

void CommandSubject::calm_runs_up_to(int64_t count) {
  while (calm_rate_.runs < count) {
    learn_from(run({}));
  }
}

void CommandSubject::learn_from(Run run) {
  ++calm_rate_.runs;
  if (!run.succeeded()) {
    ++calm_rate_.fails;
    calm_failure_ = run.describe_end();
    return;
  }
  calm_refusals_ = std::max(calm_refusals_, run.refusals());
  slowest_calm_run_ = std::max(slowest_calm_run_, run.time);
  calm_outputs_.push_back(run.out);
  calm_run_ = std::move(run);
  if (setup_.compare == Compare::Stdout) {
    if (const auto& obstacle = pattern_.emplace(calm_outputs_).obstacle()) {
      throw InputError("the output of " + in_quotes(setup_.command.front()) +
                       " varies beyond comparison: " + *obstacle +
                       "; seed it, or let it check itself and use --compare status");
    }
  }
}

Duration CommandSubject::timeout() const {
  return setup_.timeout.value_or(kTimeoutFactor * slowest_calm_run_ + kTimeoutMargin);
}

Run CommandSubject::run(const Actions& actions, bool trace_memory) {
  // Nothing tells how long a first run takes, or one that takes a stack at every allocation.
  const Duration limit =
      executions_ == 0 || trace_memory ? setup_.timeout.value_or(kFirstTimeout) : timeout();
  const bool many_streams = std::popcount(calm_run_.counts.streams_used) > kStreamsInDefaultQueues;
  Run run = run_once(setup_, actions, {limit, many_streams && !actions.empty(), trace_memory});
  ++executions_;
  const StressCounts effects = stress_in(run);
  for (const Stress mode : all_of<Stress>()) {
    stress_[mode] += effects[mode];
  }
  return run;
}

Verdict CommandSubject::compare_with_calm_runs(const Run& run, const Actions& actions) const {
  if (!run.ending) {
    return {Kind::Hang, run.describe_end()};
  }
  if (failed_cleanly(run)) {
    if (takes_memory_away(actions, run)) {
      return {};
    }
    if (run.refusals() > calm_refusals_) {
      return {Kind::Oom, run.describe_end()};
    }
  }
  if (run.ending->signalled) {
    return {Kind::Crash, run.describe_end()};
  }
  const auto difference = pattern_ ? pattern_->difference(run.out) : std::nullopt;
  if (run.succeeded()) {
    return difference ? Verdict{Kind::Mismatch, difference->description} : Verdict{};
  }
  if (difference && !difference->cut_short) {
    return {Kind::Mismatch, run.ending->describe() + ", and " + difference->description};
  }
  return {Kind::Error, run.describe_end()};
}

Verdict CommandSubject::judge(std::shared_ptr<const Run> run, const Actions& actions) const {
  Verdict verdict = compare_with_calm_runs(*run, actions);
  verdict.stress = stress_in(*run);
  verdict.command = std::move(run);
  return verdict;
}

Experiment CommandSubject::prepare(Actions actions) {
  return [this, actions = std::move(actions)](const Attempt& /*attempt*/) {
    return judge(std::make_shared<const Run>(run(actions)), actions);
  };
}

Effort CommandSubject::effort(Kind /*kind*/) const {
  // A run takes seconds, so one failure has to do, unless the command also fails when calm.
  const int64_t failures = calm_rate_.fails > 0 ? 3 : 1;
  return {.failures_to_confirm = failures,
          .failures_to_estimate = failures,
          .most_runs_to_estimate = 4,
          .measured_runs = 10,
          .measured_runs_if_rare = 10};
}

}  // namespace gpufuzz::exec
