#include "harness/reduce/reducer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "harness/parallel.h"
#include "harness/reduce/boosts.h"
#include "harness/reduce/chunks.h"
#include "program/edit.h"
#include "program/memory_needs.h"
#include "program/print.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Part 0 is the program, and the others are its warm-ups.
template <class CaseType>
auto& part_of(CaseType& whole, size_t part) {
  return part == 0 ? whole.program : whole.warmups[part - 1];
}

size_t hash_of(const Case& hashed) { return std::hash<std::string>()(print_case(hashed)); }

/// Whether a lazy backend may launch other kernels, or in another order, for the one program.
bool may_move_launches(Program before, Program after) {
  for (Program* program : {&before, &after}) {
    program->settings = {};
    erase_statements(program->statements, is_stress);
    for_each<Input>(program->statements, [](Input& input) { input.data.clear(); });
  }
  return before != after;
}

/// The values that are linked to `name` by any chain of operands, in either direction.
Names connected_to(const Block& block, const Name& name) {
  std::set<Name> linked{name};
  for (size_t before = 0; std::exchange(before, linked.size()) < linked.size();) {
    for (const Statement& statement : block) {
      Names touched = is_value_statement(statement) ? names_read(statement) : Names();
      std::ranges::transform(values_defined(statement), std::back_inserter(touched), &Value::name);
      if (std::ranges::any_of(touched, [&](const Name& each) { return linked.contains(each); })) {
        linked.insert(touched.begin(), touched.end());
      }
    }
  }
  return {linked.begin(), linked.end()};
}

/// What makes the order of work matter.
constexpr Features kRacy{Feature::Streams, Feature::Pinned, Feature::External};

/// A case can be large, so beyond this every other step is forgotten. Bisecting takes 4 workers.
constexpr size_t kMostEarlier = 16;

}  // namespace

Reducer::Reducer(Case failing, const Tally& tally, const Tester& tester)
    : tester_(tester), best_(std::move(failing)), rate_(tally.rate()) {
  best_.program = fit_stress(std::move(best_.program), tester.backend());
  wrong_ = tally.failure.mismatch ? tally.failure.mismatch->expected.name : "";
}

void Reducer::accept(Case better, std::string_view how) {
  if (earlier_.size() == kMostEarlier) {
    for (size_t kept = 1; kept < kMostEarlier / 2; ++kept) {
      earlier_[kept] = std::move(earlier_[2 * kept]);
    }
    earlier_.resize(kMostEarlier / 2);
  }
  earlier_.push_back(std::exchange(best_, std::move(better)));
  visited_.insert(hash_of(best_));
  if (on_progress) {
    on_progress(best_, how);
  }
}

/// On a GPU a race is often won without a stall, but not every time, and not on every card.
bool Reducer::leaves_race_to_luck(const Program& program) const {
  if (tester_.kind() == Kind::Leak || !has_stall(best_.program) || has_stall(program)) {
    return false;
  }
  // A lazy runtime picks its own streams.
  return !(features_of(program) &
           (tester_.backend().lazy ? kRacy | Features{Feature::Release} : kRacy))
              .empty();
}

bool Reducer::keeps_rate(const Trial& trial, size_t runner, Tally* seen) const {
  return tester_.fails_like(trial, rate_, runner, seen) &&
         (!wary_ || tester_.fails_alone(trial, rate_, runner));
}

bool Reducer::try_program(Program program) {
  if (leaves_race_to_luck(program)) {
    return false;
  }
  Case candidate{best_.header, best_.warmups, std::move(program)};
  const auto trial = tester_.prepare(candidate);
  if (!trial || !keeps_rate(*trial)) {
    return false;
  }
  best_ = std::move(candidate);
  return true;
}

bool Reducer::try_to_raise(Program program) {
  Case candidate{best_.header, best_.warmups, std::move(program)};
  const auto trial = tester_.prepare(candidate);
  // A quick look first: most candidates are no better, and a low rate is costly to estimate.
  if (!trial || !tester_.fails_like(*trial, std::clamp(8 * rate_, 0.5, 1.0))) {
    return false;
  }
  const double rate = tester_.estimate(*trial).rate();
  if (rate < std::min(1.5 * rate_, 1.0)) {
    return false;
  }
  rate_ = rate;
  best_ = std::move(candidate);
  return true;
}

void Reducer::isolate() {
  if (tester_.backend().pack == 0) {
    return;
  }
  Program alone = best_.program;
  keep_outputs(alone.statements, {wrong_});
  if (alone != best_.program && !try_program(alone)) {
    // The other outputs of the same program can decide what a compiler keeps in memory.
    alone = best_.program;
    keep_outputs(alone.statements, connected_to(alone.statements, wrong_));
    if (alone != best_.program) {
      try_program(std::move(alone));
    }
  }
  Case calm{best_.header, best_.warmups, without(best_.program, Features::all() - kSpellings)};
  const auto trial = rate_ >= 1 && calm != best_ ? tester_.prepare(calm) : std::nullopt;
  if (trial && tester_.fails_like(*trial, rate_)) {
    best_ = std::move(calm);
  }
}

void Reducer::raise_rate() {
  const bool is_calm =
      tester_.backend().pack > 0 && (features_of(best_.program) - kSpellings).empty();
  if (rate_ >= 1 && (is_calm || tester_.kind() == Kind::Leak)) {
    return;  // It is no race.
  }
  for (Program& boosted : plain_boosts(best_.program, tester_.backend())) {
    if (try_program(std::move(boosted))) {
      rate_ = rate_ < 1 ? std::max(rate_, tester_.estimate(*tester_.prepare(best_)).rate()) : 1;
      break;
    }
  }
  for (bool raised = true; raised && rate_ < 1;) {
    std::vector<Program> aimed = aimed_stalls(best_.program, tester_.backend());
    raised = std::ranges::any_of(aimed, [&](Program& program) {
      return !tester_.expired() && try_to_raise(std::move(program));
    });
  }
}

Features Reducer::keep_needed_features() {
  const Features present = features_of(best_.program, tester_.backend().lazy);
  if (present.empty() || try_program(without(best_.program, present))) {
    return {};
  }
  // Taking one away can make another needless, as when a stall's launch moves.
  for (bool removed = true; removed;) {
    removed = false;
    for (const Feature feature : features_of(best_.program, tester_.backend().lazy).values()) {
      removed |= try_program(without(best_.program, Features{feature}));
    }
  }
  return features_of(best_.program, tester_.backend().lazy);
}

std::optional<Case> Reducer::propose(const Pass& pass, size_t part, size_t first,
                                     size_t last) const {
  const Program& before = part_of(best_, part);
  const MemoryModel& memory = tester_.backend().memory;
  Case candidate = best_;
  Program& program = part_of(candidate, part);
  pass.apply({program, first, last, tester_.backend()});
  try {
    validate(program);
    // A lazy backend runs what no output needs apart from the rest, which may reach another bug.
    if (tester_.backend().lazy && !features_of(before, true).has(Feature::Discards)) {
      remove_dead(program.statements);
    }
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
  // A cap that was as tight as the contract allows stays so, or smaller arrays would ease it.
  if (program.settings.cap && before.settings.cap == sufficient_cap(before, memory)) {
    program.settings.cap = sufficient_cap(program, memory);
  }
  if (program == before || visited_.contains(hash_of(candidate))) {
    return std::nullopt;
  }
  return candidate;
}

bool Reducer::still_fails(Case& candidate, size_t runner) const {
  const auto trial =
      leaves_race_to_luck(candidate.program) ? std::nullopt : tester_.prepare(candidate);
  if (!trial) {
    return false;
  }
  Tally seen;
  if (keeps_rate(*trial, runner, &seen)) {
    return true;
  }
  if (tester_.backend().lazy && !may_move_launches(best_.program, candidate.program)) {
    return false;
  }
  // An edit can move the launch that a stall has to hold. A reliable failure that has become flaky
  // shows that no stall holds the right one any more. Aiming may add a stall, so it is tried only
  // where the case would still be smaller than the best.
  const bool lost_aim =
      rate_ >= 1 && seen.fails > 0 &&
      (reductions::count_values(candidate.program) < reductions::count_values(best_.program) ||
       statement_count(candidate) + 1 < statement_count(best_));
  for (Program& aimed : lost_aim ? aimed_stalls(candidate.program, tester_.backend())
                                 : moved_stalls(candidate.program, tester_.backend())) {
    candidate.program = std::move(aimed);
    const auto retrial = tester_.expired() ? std::nullopt : tester_.prepare(candidate);
    if (retrial && keeps_rate(*retrial, runner)) {
      return true;
    }
  }
  return false;
}

bool Reducer::run_pass(const Pass& pass, size_t part) {
  struct Attempt {
    Chunk chunk;
    Case candidate;
    size_t hash;
    bool fails = false;
  };
  const auto count = [&] { return pass.count(part_of(best_, part)); };
  bool changed = false;
  for (Chunk chunk(count(), pass.chunked ? count() : 1); !chunk.done() && !tester_.expired();) {
    // The next few candidates run at once, on the guess that all but the last of them will pass.
    std::vector<Attempt> attempts;
    for (const size_t items = count(); !chunk.done() && attempts.size() < tester_.runner_count();
         chunk.advance(items)) {
      if (auto candidate = propose(pass, part, chunk.first(), chunk.last())) {
        const size_t hash = hash_of(*candidate);
        attempts.push_back({chunk, std::move(*candidate), hash});
      }
    }
    in_parallel(attempts.size(),
                [&](size_t i) { attempts[i].fails = still_fails(attempts[i].candidate, i); });
    for (Attempt& attempt : attempts) {
      if (attempt.fails) {
        accept(std::move(attempt.candidate), pass.name);
        chunk = attempt.chunk;
        chunk.advance(count());
        changed = true;
        break;
      }
      // The sequential test rejects 1 flaky candidate in 20 wrongly, so those get another chance.
      if (rate_ >= 1) {
        visited_.insert(attempt.hash);
      }
    }
  }
  return changed;
}

bool Reducer::drop_warmups() {
  return sweep_chunks([&] { return tester_.expired() ? 0 : best_.warmups.size(); },
                      [&](size_t first, size_t last) {
                        Case candidate = best_;
                        candidate.warmups.erase(candidate.warmups.begin() + first,
                                                candidate.warmups.begin() + last);
                        tester_.restart();
                        if (!still_fails(candidate, 0)) {
                          return false;
                        }
                        accept(std::move(candidate), "drop warm-ups");
                        return true;
                      });
}

/// A nursery or a cap may only be standing in for a collection and a write. Spelling those out can
/// fail in a large case and work in a small one, and leaves one bug with one trigger.
bool Reducer::trade_for_plainer_stress() {
  const Features before = features_of(best_.program);
  if (!before.has(Feature::Release)) {
    return false;
  }
  Reducer plainer = *this;
  plainer.raise_rate();
  const Features after = plainer.keep_needed_features();
  if (after == before || !(after - before).empty()) {
    return false;
  }
  accept(std::move(plainer.best_), "spell out the stress");
  return true;
}

void Reducer::shrink() {
  for (bool changed = true; changed && !tester_.expired();) {
    changed = drop_warmups();
    for (size_t part = 0; part <= best_.warmups.size(); ++part) {
      for (const Pass& pass : passes()) {
        changed |= run_pass(pass, part);
      }
    }
    changed = changed || (!tester_.expired() && trade_for_plainer_stress());
  }
}

bool Reducer::back_out() {
  const auto fails_alone = [&](Case step) {
    return !tester_.expired() && tester_.fails_alone(*tester_.prepare(step), rate_);
  };
  if (earlier_.empty() || fails_alone(best_) || tester_.expired()) {
    return false;
  }
  size_t good = 0;
  for (size_t bad = earlier_.size(); bad - good > 1;) {
    const size_t middle = std::midpoint(good, bad);
    (fails_alone(earlier_[middle]) ? good : bad) = middle;
  }
  best_ = std::move(earlier_[good]);
  earlier_.clear();
  visited_.clear();
  wary_ = true;
  return true;
}

}  // namespace gpufuzz
