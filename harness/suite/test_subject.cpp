#include "harness/suite/test_subject.h"

#include <fmt/format.h>

#include <bit>

#include "harness/reduce/reducer.h"
#include "harness/reduce/schedule_candidates.h"
#include "harness/search/schedule_strategy.h"

namespace gpufuzz::exec {
namespace {

/// propose() keeps each of a few streams late in turn, and scatters its stalls after that.
constexpr int kMostStreamsInTurn = 4;
constexpr int kScatteredRuns = 1;
/// A test that is flaky by itself can pass one of these by luck.
constexpr int kRunsWithoutStress = 3;
constexpr auto kReductionTime = std::chrono::seconds(30);

}  // namespace

Run TestSubject::run(const Actions& actions) {
  Run run = process_.run(setup_, actions);
  ++executions_;
  const StressCounts effects = stress_in(run);
  for (const Stress mode : all_of<Stress>()) {
    stress_[mode] += effects[mode];
  }
  return run;
}

Experiment TestSubject::prepare(Actions actions) {
  return [this, actions = std::move(actions)](const Attempt& /*attempt*/) {
    const auto ran = std::make_shared<const Run>(run(actions));
    Verdict verdict = ran->succeeded() ? Verdict() : Verdict{Kind::Error, one_line(ran->err, 200)};
    verdict.stress = stress_in(*ran);
    verdict.command = ran;
    return verdict;
  };
}

Effort TestSubject::effort(Kind /*kind*/) const {
  return {.failures_to_confirm = 2,
          .failures_to_estimate = 2,
          .most_runs_to_estimate = 4,
          .measured_runs = 4,
          .measured_runs_if_rare = 4};
}

bool TestSubject::passes_without_stress() {
  fails_when_repeated_ = fails_when_repeated_ || !run({}).succeeded();
  return !fails_when_repeated_;
}

void TestSubject::confirm(RaceFinding& race) {
  std::vector<StallRule> stalls = stalls_for(race);
  if (stalls.empty()) {
    race.confirmation = "Not rerun: the first access is not a launch that can be stalled.";
    return;
  }
  // A first run also sets libraries up, so a rerun may number its launches differently. The second
  // stall therefore keeps the whole stream late.
  stalls = {stalls[0], {.microseconds = stalls[0].microseconds, .stream = stalls[0].stream}};
  for (StallRule& stall : stalls) {
    stall.process = preload::kAny;
    if (const Verdict verdict = prepare({stall})({}); verdict.kind) {
      if (!passes_without_stress()) {
        race.confirmation = "Not confirmed: the test also fails when it is merely run again.";
        return;
      }
      race.confirming_stall = stall;
      race.confirmation = fmt::format("Confirmed: rerun with '{}', the test fails with {}",
                                      format_action(stall), verdict.detail);
      return;
    }
  }
  race.confirmation =
      "Not confirmed: the test still passes with the first access stalled. The bytes may be equal "
      "or unchecked, or the driver may happen to wait.";
}

std::optional<ExecFinding> TestSubject::search(const Run& baseline) {
  const int streams = std::min(std::popcount(baseline.counts.streams_used), kMostStreamsInTurn);
  const Tester tester(*this, {Kind::Error});
  for (int index = 0; index < streams + kScatteredRuns; ++index) {
    const Actions actions = propose(index, {Stress::Stall, Stress::Poison}, baseline.counts);
    const Verdict failure = prepare(actions)({});
    if (!failure.kind) {
      continue;
    }
    for (int run = 0; run < kRunsWithoutStress; ++run) {
      if (!passes_without_stress()) {
        return std::nullopt;
      }
    }
    for (const Actions& form : {pin_stalls(actions, *failure.command), actions}) {
      if (const auto confirmed = tester.confirm(prepare(form))) {
        const ScheduleCandidates candidates([&](const Actions& it) { return prepare(it); });
        const Tester hurried = tester.until(Deadline::after(kReductionTime));
        Reducer<Actions> reducer(form, *confirmed, candidates, hurried);
        reducer.shrink();
        const Tally measured = tester.measure(prepare(reducer.best()));
        return measured.fails > 0 ? ExecFinding{actions, reducer.best(), measured.failure, measured}
                                  : ExecFinding{actions, form, confirmed->failure, *confirmed};
      }
    }
  }
  return std::nullopt;
}

}  // namespace gpufuzz::exec
