#include "harness/triage/tester.h"

#include <array>

#include "harness/run/parallel.h"

namespace gpufuzz {
namespace {

/// The long streak is asked for only while it takes less than this.
constexpr auto kStreakTime = std::chrono::milliseconds(200);
constexpr auto kRareFailureTime = std::chrono::seconds(5);

/// A slow machine is no hang: a run has to outlast this many deadlines before it is believed.
constexpr double kHangPatience = 3;

}  // namespace

Tally repeat(const Experiment& experiment, std::optional<Kind> kind,
             const std::function<bool(const Tally&)>& enough, Attempt attempt) {
  Tally tally;
  do {
    attempt.run = tally.runs++;
    Verdict verdict = experiment(attempt);
    kind = kind ? kind : verdict.kind;
    tally.excused += verdict.excused ? 1 : 0;
    if (verdict.kind && verdict.kind == kind && tally.fails++ == 0) {
      tally.failure = std::move(verdict);
    }
  } while (!enough(tally));
  return tally;
}

Tester::Tester(Subject& subject, Kind kind, Deadline deadline)
    : subject_(subject), kind_(kind), deadline_(deadline), effort_(subject.effort(kind)) {}

std::optional<Tally> Tester::confirm(const Experiment& experiment, int64_t most_runs) const {
  subject_.restart(0);
  Tally tally = estimate(experiment, 0, most_runs);
  if (tally.fails < effort_.failures_to_confirm ||
      (effort_.patience < 1 && experiment({0, tally.failure.run, kHangPatience}).kind != kind_)) {
    return std::nullopt;
  }
  return tally;
}

Tally Tester::estimate(const Experiment& experiment, size_t lane, int64_t most_runs) const {
  const auto enough = [&](const Tally& tally) {
    return tally.fails >= effort_.failures_to_estimate ||
           tally.runs >= std::min(most_runs, effort_.most_runs_to_estimate) || expired();
  };
  return repeat(experiment, kind_, enough, {lane, 0, effort_.patience});
}

RateTest Tester::test_rate(const Experiment& experiment, double rate, size_t lane,
                           int64_t least_streak) const {
  const auto slow_from = Clock::now() + kStreakTime;
  Decision decision = Decision::Open;
  const auto decided = [&](const Tally& tally) {
    const int64_t streak = Clock::now() < slow_from ? effort_.long_streak : effort_.short_streak;
    decision = compare_with_rate(tally, rate, std::max(streak, least_streak));
    return decision != Decision::Open || expired();
  };
  Tally seen = repeat(experiment, kind_, decided, {lane, 0, effort_.patience});
  return {decision == Decision::Accepted, std::move(seen)};
}

RateTest Tester::fails_like(const Experiment& experiment, double rate, size_t lane) const {
  return test_rate(experiment, rate, lane, 1);
}

RateTest Tester::fails_like_when_fresh(const Experiment& experiment, double rate,
                                       size_t lane) const {
  subject_.restart(lane);
  // A process's first run is unlike its later ones, so both are asked for.
  return test_rate(experiment, rate, lane, 2);
}

Tally Tester::measure(const Experiment& experiment) const {
  std::array<Tally, 2> halves;
  const auto is_half = [&](const Tally& tally) {
    return tally.runs >= effort_.measured_runs / 2 || interrupted();
  };
  const size_t used = std::min(lanes(), halves.size());
  in_parallel(used, [&](size_t lane) {
    for (size_t half = lane; half < halves.size(); half += used) {
      subject_.restart(lane);
      halves[half] = repeat(experiment, kind_, is_half, {lane});
    }
  });
  Tally& total = halves[0];
  total.add(halves[1]);
  // A rare failure needs more runs to have a rate at all.
  const int64_t further = effort_.measured_runs_if_rare - total.runs;
  if (total.fails == 0 && further > 0 && !interrupted()) {
    total.add(repeat(experiment, kind_, [&, end = Deadline::after(kRareFailureTime)](auto& tally) {
      return tally.runs >= further || end.passed();
    }));
  }
  return total;
}

}  // namespace gpufuzz
