#pragma once

#include <algorithm>
#include <unordered_set>

#include "harness/reduce/walk.h"
#include "harness/run/parallel.h"
#include "harness/triage/tester.h"

namespace gpufuzz {

/// A candidate with the rate at which it fails in fresh processes.
template <class Candidate>
struct Measured {
  Candidate candidate;
  Tally tally;
  bool is_complete = false;  ///< Its reduction came to an end before time was up.
};

/// Shrinks a failing case or schedule, and keeps it reliable.
///
/// There is one rule of acceptance, in meets_rule(): a simpler candidate has to fail as often as
/// the best one, and any other has to fail clearly more often, each for the same bug. At first
/// candidates are tried in whatever process is running. That is quick, but what a process has run
/// can decide a narrow race. So if the result then fails less than always in fresh processes, the
/// reduction goes on with each candidate held to the rule in a fresh process too.
template <class Candidate>
class Reducer {
 public:
  /// `tally` says how often `failing` failed, which is at least once.
  Reducer(Candidate failing, const Tally& tally, const Candidates<Candidate>& candidates,
          const Tester& tester)
      : candidates_(candidates),
        tester_(tester),
        best_{std::move(failing), tally.rate(), tally.failure} {}

  const Candidate& best() const { return best_.candidate; }
  double rate() const { return best_.rate; }

  /// Called with each accepted candidate, and the name of the pass that proposed it.
  std::function<void(const Best<Candidate>&, std::string_view)> on_progress;

  /// The whole reduction.
  Measured<Candidate> reduce() {
    raise_rate();
    shrink();
    const bool is_complete = !tester_.expired();
    Measured<Candidate> quick = measure();
    quick.is_complete = is_complete;
    if (quick.tally.fails == quick.tally.runs || tester_.expired()) {
      return quick;
    }
    least_raised_rate_ = std::min(least_raised_rate_, best_.rate);
    best_.rate = quick.tally.rate();
    when_fresh_too_ = true;
    visited_.clear();
    auto passes = candidates_.boosts();
    passes.push_back({"go back", Sweep::FirstOnly, [steps = earlier_](const Best<Candidate>&) {
                        return Proposals<Candidate>::of({steps.rbegin(), steps.rend()});
                      }});
    if (!boost(passes)) {
      return quick;
    }
    shrink();
    const bool in_time = !tester_.expired();
    Measured<Candidate> strict = measure();
    strict.is_complete = in_time;
    return strict.tally.rate() > quick.tally.rate() ? strict : quick;
  }

  /// Runs the opening passes, and then adds stress until the failure is certain or nothing helps.
  void raise_rate() {
    bool changed = false;
    for (const Pass<Candidate>& pass : candidates_.openings()) {
      changed |= run({pass});
    }
    if (changed && best_.rate < 1) {
      const Tally tally = tester_.estimate(*candidates_.prepare(best_.candidate));
      best_.rate = std::max(best_.rate, tally.rate());
    }
    boost(candidates_.boosts());
  }

  /// Runs the passes that simplify until none of them succeeds, or time is up.
  void shrink() {
    visited_.clear();
    // Where a pass has many items, trying them one by one takes quadratic time. So the large chunks
    // of every such pass come before the small chunks of any.
    constexpr Grain kCoarse{.least_items = 17, .least_share = 0.25};
    while (run(shrinks_except({Sweep::Items, Sweep::FirstOnly, Sweep::Bisection}), Goal::Simpler,
               kCoarse)) {
    }
    for (bool changed = run(shrinks_except({})); changed;) {
      changed = run(shrinks_except({Sweep::Bisection}));
    }
  }

  Measured<Candidate> measure() const {
    Candidate stored = candidates_.as_stored(best_.candidate);
    Tally tally = tester_.measure(*candidates_.prepare(stored));
    return {std::move(stored), std::move(tally)};
  }

 private:
  using Passes = typename Candidates<Candidate>::Passes;

  enum class Goal : uint8_t { Simpler, Likelier };

  /// A candidate can be large, so beyond this every other step is forgotten.
  static constexpr size_t kMostEarlier = 16;

  struct Offer {
    typename Walk<Candidate>::Place place;
    Candidate candidate;
    size_t hash;
    std::optional<Best<Candidate>> accepted;
  };

  Passes shrinks_except(std::initializer_list<Sweep> sweeps) const {
    Passes passes = candidates_.shrinks(best_.candidate);
    std::erase_if(passes, [&](const Pass<Candidate>& pass) {
      return std::ranges::count(sweeps, pass.sweep) > 0;
    });
    return passes;
  }

  /// Returns whether any candidate of the passes was accepted.
  bool run(Passes passes, Goal goal = Goal::Simpler, Grain grain = {}) {
    if (tester_.expired()) {
      return false;
    }
    bool changed = false;
    for (Walk<Candidate> walk(std::move(passes), best_, grain);
         !walk.done() && !tester_.expired();) {
      // The next few candidates run at once, on the guess that all but the last will be refused.
      std::vector<Offer> offers = next_offers(walk);
      in_parallel(offers.size(),
                  [&](size_t i) { offers[i].accepted = try_forms(offers[i].candidate, goal, i); });
      for (Offer& offer : offers) {
        if (offer.accepted) {
          accept(std::move(*offer.accepted), walk.name_at(offer.place));
          walk.resume_after(offer.place);
          changed = true;
          break;
        }
        // The sequential test refuses 1 flaky candidate in 20 wrongly, so those get another chance.
        if (best_.rate >= 1) {
          visited_.insert(offer.hash);
        }
      }
    }
    return changed;
  }

  size_t hash_of(const Candidate& candidate) const {
    return std::hash<std::string>()(candidates_.text_of(candidate));
  }

  /// One new candidate for each lane.
  std::vector<Offer> next_offers(Walk<Candidate>& walk) const {
    std::vector<Offer> offers;
    while (!walk.done() && offers.size() < tester_.lanes() && !tester_.expired()) {
      const auto place = walk.place();
      if (auto candidate = walk.next(); candidate && *candidate != best_.candidate) {
        const size_t hash = hash_of(*candidate);
        if (!visited_.contains(hash) && std::ranges::count(offers, hash, &Offer::hash) == 0) {
          offers.push_back({place, std::move(*candidate), hash});
        }
      }
    }
    return offers;
  }

  bool boost(const Passes& passes) {
    const auto raises = [&](const Pass<Candidate>& pass) { return run({pass}, Goal::Likelier); };
    bool raised = false;
    while (best_.rate < 1 && std::ranges::any_of(passes, raises)) {
      raised = true;
    }
    return raised;
  }

  /// The rule of acceptance.
  RateTest meets_rule(Candidate& candidate, Goal goal, size_t lane) const {
    const auto experiment = tester_.expired() ? std::nullopt : candidates_.prepare(candidate);
    if (!experiment) {
      return {};
    }
    // Most boosts do not help, and a low rate is costly to estimate, so they get a high bar first.
    const double wanted =
        goal == Goal::Simpler ? best_.rate : std::clamp(8 * best_.rate, least_raised_rate_, 1.0);
    RateTest test = tester_.fails_like(*experiment, wanted, lane);
    if (test.holds && candidates_.has_slipped(candidate, test.seen.failure, lane)) {
      return {};
    }
    if (test.holds && when_fresh_too_) {
      test = tester_.fails_like_when_fresh(*experiment, wanted, lane);
    }
    if (test.holds && goal == Goal::Likelier) {
      test.seen = tester_.estimate(*experiment, lane);
      test.holds = test.seen.fails > 0 && test.seen.rate() >= std::min(1.5 * best_.rate, 1.0);
    }
    return test;
  }

  /// The first form of the candidate that meets the rule.
  std::optional<Best<Candidate>> try_forms(Candidate& candidate, Goal goal, size_t lane) const {
    const RateTest test = meets_rule(candidate, goal, lane);
    if (test.holds) {
      const double rate = goal == Goal::Simpler ? best_.rate : test.seen.rate();
      return Best<Candidate>{std::move(candidate), rate, test.seen.failure};
    }
    if (goal == Goal::Simpler && test.seen.runs > 0) {
      for (Candidate& form : candidates_.other_forms(best_, candidate, test.seen)) {
        if (const RateTest other = meets_rule(form, goal, lane); other.holds) {
          return Best<Candidate>{std::move(form), best_.rate, other.seen.failure};
        }
      }
    }
    return std::nullopt;
  }

  void accept(Best<Candidate> better, std::string_view pass) {
    if (earlier_.size() == kMostEarlier) {
      for (size_t kept = 1; kept < kMostEarlier / 2; ++kept) {
        earlier_[kept] = std::move(earlier_[2 * kept]);
      }
      earlier_.resize(kMostEarlier / 2);
    }
    earlier_.push_back(std::exchange(best_, std::move(better)).candidate);
    visited_.insert(hash_of(best_.candidate));
    if (on_progress) {
      on_progress(best_, pass);
    }
  }

  const Candidates<Candidate>& candidates_;
  const Tester& tester_;
  Best<Candidate> best_;
  std::unordered_set<size_t> visited_;  ///< Hashes of candidates that need no second try.
  std::vector<Candidate> earlier_;      ///< The best one at first, and at some later steps.
  double least_raised_rate_ = 0.5;
  bool when_fresh_too_ = false;
};

}  // namespace gpufuzz
