#include "harness/reduce/case_candidates.h"

#include <algorithm>
#include <set>
#include <utility>

#include "generators/passes/boosts.h"
#include "generators/passes/features.h"
#include "generators/passes/passes.h"
#include "program/edit.h"
#include "program/memory_needs.h"
#include "program/parse.h"
#include "program/print.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

constexpr size_t kLongestWarmup = 4;

/// Part 0 is the program, and the others are its warm-ups.
template <class CaseType>
auto& part_of(CaseType& whole, size_t part) {
  return part == 0 ? whole.program : whole.warmups[part - 1];
}

std::vector<Case> with_each_program(const Case& base, std::vector<Program> programs) {
  std::vector<Case> cases;
  cases.reserve(programs.size());
  for (Program& program : programs) {
    cases.push_back({base.header, base.warmups, std::move(program)});
  }
  return cases;
}

/// Whether a lazy backend may launch other kernels, or in another order, for the one program.
bool may_move_launches(Program before, Program after) {
  for (Program* program : {&before, &after}) {
    program->settings = {};
    erase_statements(program->statements, is_stress);
    for_each<Input>(program->statements, [](Input& input) { input.data.clear(); });
  }
  return before != after;
}

/// Whether the order in which work runs can matter. A lazy runtime picks its own streams.
bool can_race(const Program& program, const Capabilities& backend) {
  constexpr Features kRacy{Feature::Streams, Feature::Pinned, Feature::External};
  return !(features_of(program) & (backend.lazy ? kRacy | Features{Feature::Release} : kRacy))
              .empty();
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

/// Each of the programs that were packed together, alone.
std::vector<Program> independent_parts(const Program& whole) {
  std::vector<Program> parts;
  std::set<Name> covered;
  for (const Value& output : outputs_of(whole)) {
    if (!covered.contains(output.name)) {
      const Names linked = connected_to(whole.statements, output.name);
      covered.insert(linked.begin(), linked.end());
      keep_outputs(parts.emplace_back(whole).statements, linked);
    }
  }
  return parts;
}

/// Of programs that were packed together, the one whose output was wrong: first with that output
/// alone, and then with its others, which can decide what a compiler keeps in memory.
///
/// Any other failure names no program, so each is tried. If the failure is flaky, refusing all the
/// wrong ones would take more runs than the usual halving does.
std::vector<Program> unpacked(const Best<Case>& best) {
  if (!best.failure.mismatch) {
    return best.rate >= 1 ? independent_parts(best.candidate.program) : std::vector<Program>();
  }
  const Name& wrong = best.failure.mismatch->expected.name;
  std::vector<Program> programs(2, best.candidate.program);
  keep_outputs(programs[0].statements, {wrong});
  keep_outputs(programs[1].statements, connected_to(programs[1].statements, wrong));
  return programs;
}

Proposals<Case> drop_warmups(const Best<Case>& best) {
  return {best.candidate.warmups.size(), [&best](size_t first, size_t last) {
            Case fewer = best.candidate;
            fewer.warmups.erase(fewer.warmups.begin() + first, fewer.warmups.begin() + last);
            return std::optional(fewer);
          }};
}

Proposals<Case> drop_warm_runs(const Best<Case>& best) {
  Case cold = best.candidate;
  cold.header.warm_runs = 0;
  return Proposals<Case>::of({cold});
}

}  // namespace

bool has_long_history(const Case& failing) { return failing.warmups.size() > kLongestWarmup; }

Case CaseCandidates::start_from(Case failing) const {
  return {{.warm_runs = failing.header.warm_runs},
          std::move(failing.warmups),
          fit_stress(std::move(failing.program), backend())};
}

std::optional<Experiment> CaseCandidates::prepare(Case& candidate) const {
  std::optional<Experiment> experiment = subject_.prepare(candidate);
  return !required || required(candidate.program) ? std::move(experiment) : std::nullopt;
}

std::string CaseCandidates::text_of(const Case& candidate) const { return print_case(candidate); }

Case CaseCandidates::as_stored(const Case& candidate) const {
  return parse_case(print_case(candidate), "the reduced case");
}

/// The case with one of its programs edited. Nothing if that is invalid, unchanged or no simpler.
std::optional<Case> CaseCandidates::with_part(const Case& best, size_t part, Program edited) const {
  const Program& before = part_of(best, part);
  try {
    validate(edited);
    // A lazy backend runs what no output needs apart from the rest, which may reach another bug.
    if (backend().lazy && !features_of(before, true).has(Feature::Discards)) {
      remove_dead(edited.statements);
    }
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
  // A cap that was as tight as the contract allows stays so, or smaller arrays would ease it.
  const MemoryModel& memory = backend().memory;
  if (edited.settings.cap && before.settings.cap == sufficient_cap(before, memory)) {
    edited.settings.cap = sufficient_cap(edited, memory);
  }
  // A race without its stall is no simpler. A GPU often loses it anyway, but not every time, and
  // not on every card.
  if (edited == before ||
      (part == 0 && kind_ != Kind::Leak && kind_ != Kind::Race && has_stall(before) &&
       !has_stall(edited) && can_race(edited, backend()))) {
    return std::nullopt;
  }
  Case candidate = best;
  part_of(candidate, part) = std::move(edited);
  return candidate;
}

Pass<Case> CaseCandidates::opening(
    std::string_view name, std::function<std::vector<Program>(const Best<Case>&)> programs) const {
  return {name, Sweep::FirstOnly, [programs = std::move(programs)](const Best<Case>& best) {
            return Proposals<Case>::of(with_each_program(best.candidate, programs(best)));
          }};
}

Candidates<Case>::Passes CaseCandidates::openings() const {
  const bool compiles = backend().pack > 0;
  Passes passes;
  if (compiles || backend().interleave > 1) {
    passes.push_back(opening("unpack", unpacked));
  }
  // Each candidate costs a compilation, so the likeliest large steps come first.
  if (compiles) {
    passes.push_back(opening("remove all stress", [](const Best<Case>& best) {
      return std::vector(best.rate >= 1 ? 1 : 0,
                         without(best.candidate.program, Features::all() - kSpellings));
    }));
  }
  passes.push_back(opening("spell out the stress", [this, compiles](const Best<Case>& best) {
    const Program& program = best.candidate.program;
    const bool needs_no_luck =
        best.rate >= 1 && (kind_ == Kind::Leak || kind_ == Kind::Race ||
                           (compiles && (features_of(program) - kSpellings).empty()));
    return needs_no_luck ? std::vector<Program>() : plain_boosts(program, backend());
  }));
  return passes;
}

Candidates<Case>::Passes CaseCandidates::boosts() const {
  return {{"aim a stall", Sweep::FirstOnly, [this](const Best<Case>& best) {
             std::vector<Program> programs = aimed_stalls(best.candidate.program, backend());
             programs.insert(programs.begin(), best.candidate.program);
             // A runtime that loads each kernel at its first launch waits there for any stall to
             // end, so the race needs a run before it. Shrinking drops a needless one again.
             Case warmed = best.candidate;
             warmed.header.warm_runs = std::max<int64_t>(warmed.header.warm_runs, 1);
             return Proposals<Case>::of(with_each_program(warmed, std::move(programs)));
           }}};
}

Candidates<Case>::Passes CaseCandidates::shrinks(const Case& best) const {
  Passes all{{"drop warm-ups", Sweep::Chunks, drop_warmups},
             {"drop the warm-up run", Sweep::Items, drop_warm_runs}};
  // Each run of a long history takes seconds, so its programs are left as they are.
  for (size_t part = 0; part <= best.warmups.size() && !has_long_history(best); ++part) {
    for (const ProgramPass& pass : program_passes()) {
      const auto propose = [this, &pass, part](const Best<Case>& now) -> Proposals<Case> {
        const Case& whole = now.candidate;
        if (part > whole.warmups.size()) {
          return {};
        }
        return {pass.count(part_of(whole, part)),
                [this, &pass, part, &whole](size_t first, size_t last) {
                  Program edited = part_of(whole, part);
                  pass.apply({edited, first, last, backend()});
                  return with_part(whole, part, std::move(edited));
                }};
      };
      all.push_back({pass.name, pass.chunked ? Sweep::Chunks : Sweep::Items, propose});
    }
  }
  return all;
}

bool CaseCandidates::has_slipped(const Case& candidate, const Verdict& failure, size_t lane) const {
  return known_ != nullptr && known_->could_explain(candidate, failure, lane);
}

/// An edit can move the launch that a stall has to delay.
std::vector<Case> CaseCandidates::other_forms(const Best<Case>& best, const Case& candidate,
                                              const Tally& seen) const {
  const Program& before = best.candidate.program;
  if (candidate.program == before ||
      (backend().lazy && !may_move_launches(before, candidate.program))) {
    return {};
  }
  // A certain failure that has become flaky shows that no stall delays the right launch any more.
  // Aiming may add a stall, so it is tried only where the case would still be smaller.
  const bool needs_aim = best.rate >= 1 && seen.fails > 0 &&
                         (count_values(candidate.program) < count_values(before) ||
                          statement_count(candidate) + 1 < statement_count(best.candidate));
  return with_each_program(candidate, needs_aim ? aimed_stalls(candidate.program, backend())
                                                : moved_stalls(candidate.program, backend()));
}

}  // namespace gpufuzz
