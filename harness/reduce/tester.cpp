#include "harness/reduce/tester.h"

#include <cmath>

#include "harness/interrupt.h"
#include "harness/parallel.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// With 20 failures a rate is known to within about a quarter.
constexpr int64_t kFailuresToEstimate = 20;
constexpr int64_t kMeasuredRuns = 20;

/// A candidate that fails only 90% of the time gets through the long streak 1 time in 30. Where
/// runs are slow, the short one has to do.
constexpr int64_t kLongStreak = 32;
constexpr int64_t kShortStreak = 4;
constexpr auto kStreakTime = std::chrono::milliseconds(200);

/// The sequential test stops at odds of 19 to 1, so it errs 1 time in 20 either way.
const double kDecisiveOdds = std::log(19.0);

}  // namespace

void Tally::add(const Tally& more) {
  failure = fails > 0 ? failure : more.failure;
  fails += more.fails;
  runs += more.runs;
  excused += more.excused;
}

Tally repeat(Runner& runner, const Trial& trial, std::optional<Kind> kind,
             const std::function<bool(const Tally&)>& enough, double patience) {
  Tally tally;
  do {
    Verdict verdict = runner.run(trial, tally.runs++, patience);
    kind = kind ? kind : verdict.kind;
    tally.excused += verdict.excused ? 1 : 0;
    if (verdict.kind && verdict.kind == kind && tally.fails++ == 0) {
      tally.failure = std::move(verdict);
    }
  } while (!enough(tally));
  return tally;
}

Tester::Tester(std::vector<Runner*> runners, const Capabilities& backend, Kind kind,
               std::function<bool()> expired)
    : runners_(std::move(runners)), backend_(backend), kind_(kind), expired_(std::move(expired)) {}

/// Every candidate that hangs costs a whole deadline, so the search uses a short one.
double Tester::patience() const { return kind_ == Kind::Hang ? 0.15 : 1; }

/// A failure that ends the worker costs a restart each time, a compiler's error a compilation, and
/// a leak a collection on every pass.
bool Tester::is_costly() const {
  return kind_ == Kind::Hang || kind_ == Kind::Crash || kind_ == Kind::Leak ||
         (kind_ == Kind::Error && backend_.pack > 0);
}

std::vector<Runner*> Tester::runners() const {
  std::vector<Runner*> all = borrow ? borrow() : std::vector<Runner*>();
  all.insert(all.begin(), runners_.begin(), runners_.end());
  return all;
}

std::optional<Trial> Tester::prepare(Case& candidate) const {
  try {
    for (size_t i = 0; i <= candidate.warmups.size(); ++i) {
      Program& program = i == 0 ? candidate.program : candidate.warmups[i - 1];
      validate(program);
      if (first_unsupported(program, backend_)) {
        return std::nullopt;
      }
    }
    return Trial(candidate, backend_);
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
}

Tally Tester::estimate(const Trial& trial, int64_t most) const {
  const int64_t wanted = is_costly() ? 2 : kFailuresToEstimate;
  const auto enough = [&](const Tally& tally) {
    return tally.fails >= wanted || tally.runs >= most || expired();
  };
  return repeat(*runners_[0], trial, kind_, enough, patience());
}

bool Tester::fails_like(const Trial& trial, double rate, size_t runner, Tally* seen) const {
  const auto streak = [&, slow = Clock::now() + kStreakTime] {
    return is_costly() ? 1 : Clock::now() < slow ? kLongStreak : kShortStreak;
  };
  // Wald's test of `rate` against a quarter of it, which are equally likely near half of it.
  const auto odds = [&](const Tally& tally) {
    return static_cast<double>(tally.fails) * std::log(4) +
           static_cast<double>(tally.runs - tally.fails) * std::log((1 - rate) / (1 - rate / 4));
  };
  const auto accepted = [&](const Tally& tally) {
    return rate >= 1 ? tally.fails == tally.runs && tally.fails >= streak()
                     : odds(tally) >= kDecisiveOdds;
  };
  const auto decided = [&](const Tally& tally) {
    const bool rejected = rate >= 1 ? tally.fails < tally.runs : odds(tally) <= -kDecisiveOdds;
    return rejected || accepted(tally) || expired();
  };
  const Tally tally = repeat(*runners()[runner], trial, kind_, decided, patience());
  if (seen != nullptr) {
    *seen = tally;
  }
  return accepted(tally);
}

bool Tester::fails_when_fresh(const Trial& trial) const {
  runners_[0]->restart();
  return runners_[0]->run(trial, 0, 1).kind == kind_;
}

bool Tester::fails_alone(const Trial& trial, double rate, size_t runner) const {
  Runner& fresh = *runners()[runner];
  fresh.restart();
  fresh.run(trial, 0, patience());
  return fails_like(trial, rate, runner);
}

void Tester::restart() const {
  for (Runner* runner : runners()) {
    runner->restart();
  }
}

Tally Tester::measure(const Trial& trial) const {
  std::array<Tally, 2> halves;
  const std::vector<Runner*> all = runners();
  const size_t lanes = std::min(all.size(), halves.size());
  in_parallel(lanes, [&](size_t lane) {
    for (size_t half = lane; half < halves.size(); half += lanes) {
      all[lane]->restart();
      halves[half] = repeat(*all[lane], trial, kind_, [](const Tally& tally) {
        return tally.runs >= kMeasuredRuns / 2 || interrupted();
      });
    }
  });
  halves[0].add(halves[1]);
  // A rare failure needs more runs to have a rate at all.
  const auto give_up = Clock::now() + std::chrono::seconds(5);
  if (halves[0].fails == 0 && !interrupted()) {
    halves[0].add(repeat(*runners_[0], trial, kind_, [&](const Tally& tally) {
      return tally.runs >= 300 - kMeasuredRuns || interrupted() || Clock::now() > give_up;
    }));
  }
  return halves[0];
}

}  // namespace gpufuzz
