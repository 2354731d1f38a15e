#include "harness/triage/tester.h"

#include <array>

#include "harness/run/parallel.h"

namespace gpufuzz {
namespace {

/// The long streak is asked for only while it takes less than this.
constexpr auto kStreakTime = std::chrono::milliseconds(200);
constexpr auto kQuickLook = std::chrono::seconds(1);
constexpr auto kRareFailureTime = std::chrono::seconds(5);

/// A slow machine is no hang: a run has to outlast this many deadlines before it is believed.
constexpr double kHangPatience = 3;

}  // namespace

Tally repeat(const Experiment& experiment, std::optional<Symptom> symptom,
             const std::function<bool(const Tally&)>& enough, Attempt attempt) {
  Tally tally;
  do {
    attempt.run = tally.runs++;
    Verdict verdict = experiment(attempt);
    if (!symptom && verdict.kind) {
      symptom = {*verdict.kind};
    }
    tally.excused += verdict.excused ? 1 : 0;
    if (verdict.kind && symptom->describes(verdict)) {
      tally.add_failures(std::move(verdict));
    } else if (verdict.kind && tally.others++ == 0) {
      tally.other = std::move(verdict);
    }
  } while (!enough(tally));
  return tally;
}

Tester::Tester(Subject& subject, Symptom symptom, Deadline deadline, Duration overtime)
    : subject_(subject),
      symptom_(std::move(symptom)),
      deadline_(deadline),
      overtime_(overtime),
      effort_(subject.effort(kind())) {}

Tally Tester::first_failure(const Experiment& experiment, int64_t most_runs, size_t lane) const {
  const auto enough = [&](const Tally& tally) {
    return tally.fails > 0 || tally.runs >= most_runs || expired();
  };
  return repeat(experiment, symptom_, enough, {lane, 0, effort_.patience});
}

Symptom Tester::steady_symptom(const Experiment& experiment, const Tally& tally) const {
  Symptom seen = symptom_of(tally.failure);
  const int64_t runs = 3 * tally.runs / tally.fails;
  return seen.message.empty() || with_symptom(seen).first_failure(experiment, runs).fails > 0
             ? seen
             : Symptom{seen.kind};
}

Tally Tester::check(const Experiment& experiment, const std::optional<Rate>& stored) const {
  const int64_t most = stored ? runs_to_see(*stored) : effort_.measured_runs;
  const auto enough = [&, brief = Deadline::after(kQuickLook)](const Tally& tally) {
    const bool has_rate =
        tally.fails >= effort_.failures_to_estimate || (tally.fails > 0 && brief.passed());
    return has_rate || tally.runs >= most || tally.others >= effort_.failures_to_estimate ||
           expired();
  };
  Tally tally = repeat(experiment, symptom_, enough);
  // Its rate was measured on fresh workers, and what this one has run may hide a narrow race.
  if (tally.fails == 0 && !expired()) {
    subject_.restart(0);
    Tally fresh = first_failure(experiment, effort_.measured_runs);
    return fresh.fails > 0 ? fresh : tally;
  }
  return tally;
}

std::optional<Tally> Tester::confirm(const Experiment& experiment, int64_t most_runs) const {
  subject_.restart(0);
  Tally tally = estimate(experiment, 0, most_runs);
  if (tally.fails < effort_.failures_to_confirm ||
      (effort_.patience < 1 && experiment({0, tally.failure.run, kHangPatience}).kind != kind())) {
    return std::nullopt;
  }
  return tally;
}

Tally Tester::estimate(const Experiment& experiment, size_t lane, int64_t most_runs) const {
  const auto enough = [&](const Tally& tally) {
    return tally.fails >= effort_.failures_to_estimate ||
           tally.runs >= std::min(most_runs, effort_.most_runs_to_estimate) || expired();
  };
  return repeat(experiment, symptom_, enough, {lane, 0, effort_.patience});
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
  Tally seen = repeat(experiment, symptom_, decided, {lane, 0, effort_.patience});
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
  const Deadline last = deadline_.extended(overtime_ / 2);
  std::array<Tally, 2> halves;
  const auto is_half = [&](const Tally& tally) {
    return tally.runs >= effort_.measured_runs / 2 || last.passed();
  };
  const size_t used = std::min(lanes(), halves.size());
  in_parallel(used, [&](size_t lane) {
    for (size_t half = lane; half < halves.size() && (half == 0 || !last.passed()); half += used) {
      subject_.restart(lane);
      halves[half] = repeat(experiment, symptom_, is_half, {lane});
    }
  });
  Tally& total = halves[0];
  total.add(halves[1]);
  // A rare failure needs more runs to have a rate at all.
  const int64_t further = effort_.measured_runs_if_rare - total.runs;
  if (total.fails == 0 && further > 0 && !last.passed()) {
    total.add(repeat(experiment, symptom_, [&, end = last.within(kRareFailureTime)](auto& tally) {
      return tally.runs >= further || end.passed();
    }));
  }
  return total;
}

}  // namespace gpufuzz
