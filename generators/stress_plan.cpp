#include "generators/stress_plan.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "generators/calling_hints.h"
#include "generators/gradients.h"
#include "generators/ingredients.h"
#include "generators/placement.h"
#include "program/emitter.h"
#include "program/memory_needs.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Stress in a loop is repeated on every pass, so what makes the host wait stays out of long ones.
constexpr int64_t kShortLoop = 8;

constexpr Duration kLazyStall = std::chrono::milliseconds(50);

struct Plan {
  Program& program;
  const Capabilities& backend;
  Random& random;
  StressModes favourite;
  int streams = 1;
  bool may_add = true;  ///< Value statements.

  int draw_stream() { return static_cast<int>(random.below(streams)); }
};

/// Puts `added` next to a random value statement, before it if `offset` is 0 and after it if 1.
/// `added` gets that statement.
template <class Make>
void insert_near_value(Block& block, Random& random, size_t offset, Make added) {
  std::vector<size_t> places;
  for (size_t i = 0; i < block.size(); ++i) {
    if (is_value_statement(block[i])) {
      places.push_back(i);
    }
  }
  if (places.empty()) {
    return;
  }
  const size_t place = random.pick(places);
  auto* loop = block[place].as<Loop>();
  if (loop != nullptr && loop->passes <= kShortLoop && random.chance(0.5)) {
    insert_near_value(loop->body, random, offset, added);
  } else {
    Statement statement = added(block[place]);
    block.insert(block.begin() + place + offset, std::move(statement));
  }
}

void hint_ops(Plan& plan, Hint hint, double share) {
  for_each<Compute>(plan.program.statements, [&](Compute& compute) {
    if (plan.random.chance(share)) {
      compute.placement.hints.insert(hint);
    }
  });
}

double draw_fused_share(Plan& plan) {
  if (plan.backend.lazy) {
    return plan.random.pick(std::array{0.0, 0.0, 0.5, 1.0});
  }
  // Elsewhere each unfused op is a compilation of its own, and cuts the rest in two.
  constexpr size_t kLongestUnfused = 25;
  return plan.program.statements.size() > kLongestUnfused
             ? 1
             : plan.random.pick(std::array{0.0, 0.8, 1.0});
}

int64_t draw_launch(Plan& plan) {
  return plan.random.between(0, likely_launches(plan.program.statements) - 1);
}

void insert_before_output(Plan& plan, Statement statement) {
  Block& block = plan.program.statements;
  block.insert(std::ranges::find_if(block, &Statement::is<Output>), std::move(statement));
}

/// A lazy runtime lets go of arrays by itself, while it launches.
void collect_while_launching(Plan& plan) {
  if (plan.random.chance(0.6)) {
    return insert_before_output(plan, {Collect{}});
  }
  for (int64_t count = plan.random.between(1, 3); count > 0; --count) {
    insert_before_output(plan, {Collect{draw_launch(plan)}});
  }
}

struct Release {
  double collect = 0;  ///< The chance of a collection after a drop.
  double reuse = 0;    ///< The chance that an array of the same size is written after that.
};

void write_same_size(Plan& plan, const Type& type, bool in_loop, Emitter& out) {
  const bool can_fill = plan.backend.has(Op::Fill, type.dtype);
  if ((!can_fill && in_loop) || is_huge(type)) {
    return;
  }
  const Name name = can_fill && (in_loop || plan.random.chance(0.7))
                        ? out.overwriter(type)
                        : out.input(type, default_data(type.dtype, plan.random.below(100'000)));
  placement_of(out.block.back())->stream = plan.draw_stream();
  out.block.push_back({Drop{name}});
}

/// Drops each value of the block after its last use.
void drop_early(Plan& plan, Block& block, const Loop* loop, Release release, Emitter& out) {
  std::unordered_map<Name, size_t> last_use;
  std::vector<Value> owned;
  for (size_t i = 0; i < block.size(); ++i) {
    for (const Name& name : names_read(block[i])) {
      last_use[name] = i;
    }
    for (Value& value : values_defined(block[i])) {
      last_use[value.name] = i;
      owned.push_back(std::move(value));
    }
    if (auto* inner = block[i].as<Loop>()) {
      drop_early(plan, inner->body, inner, release, out);
    }
  }
  for (const Carried& carried : loop != nullptr ? loop->carried : std::vector<Carried>()) {
    owned.push_back({carried.parameter, carried.type});
    last_use[carried.next] = block.size();
  }
  std::vector<std::vector<Value>> dying(block.size() + 1);
  for (Value& value : owned) {
    dying[last_use[value.name]].push_back(std::move(value));
  }
  for (size_t i = 0; i < block.size(); ++i) {
    out.block.push_back(std::move(block[i]));
    // Nothing is gained by a drop after the program's last statement.
    if (dying[i].empty() || (loop == nullptr && i + 1 == block.size())) {
      continue;
    }
    for (const Value& value : dying[i]) {
      out.block.push_back({Drop{value.name}});
    }
    if (plan.random.chance(release.collect)) {
      out.block.push_back({Collect{}});
      if (plan.may_add && plan.random.chance(release.reuse)) {
        write_same_size(plan, plan.random.pick(dying[i]).type, loop != nullptr, out);
      }
    }
  }
  block = std::exchange(out.block, {});
}

void add_drops(Plan& plan, Release release) {
  Emitter out;
  out.names = NameSource(plan.program.statements);
  out.prefix = "w";
  drop_early(plan, plan.program.statements, nullptr, release, out);
}

void add_measure(Plan& plan) {
  for (Statement& statement : plan.program.statements) {
    if (auto* loop = statement.as<Loop>(); loop != nullptr && loop->passes >= kShortLoop) {
      loop->body.push_back({Measure{}});
      return;
    }
  }
}

void stress_nursery(Plan& plan) { plan.program.settings.nursery = 1 << plan.random.between(8, 16); }

void stress_lazily(Plan& plan) { plan.program.settings.lazy_gc = !plan.program.settings.nursery; }

/// A backward pass is one call, and no statement can stand among its launches. So each of its
/// objectives brings a stall for one of them. Their number is unknown, and is estimated as half of
/// the program's.
void stall_backward_pass(Plan& plan) {
  Block& block = plan.program.statements;
  std::set<Name> objectives;
  for (const Statement& statement : block) {
    if (is_gradient(statement)) {
      objectives.insert(statement.as<Compute>()->operands[0]);
    }
  }
  if (objectives.empty()) {
    return;
  }
  const int64_t launches = likely_launches(block);
  Block stalls;
  while (stalls.size() < objectives.size()) {
    stalls.push_back(
        {Stall{draw_stall_length(plan.random), plan.random.between(0, launches - 1) / 2}});
  }
  block.insert(std::ranges::find_if(block, is_gradient), stalls.begin(), stalls.end());
}

void stress_stall(Plan& plan) {
  for (int64_t count = plan.random.between(1, 3); count > 0; --count) {
    if (plan.backend.lazy) {
      // Whatever the runtime does between two launches is slow, and includes collections.
      insert_before_output(plan,
                           {Stall{draw_stall_length(plan.random) + kLazyStall, draw_launch(plan)}});
      continue;
    }
    insert_near_value(plan.program.statements, plan.random, 0, [&](const Statement& held) {
      const bool long_op = held.is<Compute>() && takes_several_kernels(held.as<Compute>()->op);
      return Statement{
          Stall{draw_stall_length(plan.random),
                plan.random.chance(long_op ? 0.4 : 0.85) ? 0 : plan.random.between(1, 3)}};
    });
  }
  if (!plan.backend.lazy) {
    stall_backward_pass(plan);
  }
}

/// Inside an op, a runtime may hold a few `i64` indices for each element. A cap counts those as
/// overhead, which is declared for arrays of ordinary size.
bool temporaries_fit_overhead(const Plan& plan) {
  constexpr int64_t kMostElements = 1 << 20;
  bool fit = true;
  for_each<Input>(plan.program.statements,
                  [&](const Input& input) { fit &= input.type.elements() <= kMostElements; });
  return fit || plan.backend.memory.overhead == 0;
}

void stress_evict(Plan& plan) {
  Random& random = plan.random;
  for (int64_t count = plan.backend.lazy || plan.favourite == kCrowdingStress ||
                               huge_bytes_of(plan.program.statements) > 0
                           ? 0
                           : random.between(0, 3);
       count > 0; --count) {
    // Right after a statement, what it reads and writes is in flight, and is not yet dropped.
    insert_near_value(plan.program.statements, random, 1, [&](const Statement& statement) {
      Names touched = names_read(statement);
      touched.push_back(values_defined(statement)[0].name);
      return Statement{Evict{random.pick(touched)}};
    });
  }
  if (plan.favourite == kCrowdingStress) {
    // What a pool needs beyond the live set is a few of its segments.
    constexpr uint64_t kMebibyte = 1 << 20;
    const uint64_t live = memory_needs(plan.program, plan.backend.memory).live_set;
    plan.program.settings.cap = (live / kMebibyte + random.between(3, 5)) * kMebibyte;
  } else if (random.chance(0.7) && temporaries_fit_overhead(plan)) {
    // Without drops the live set is everything, and a cap that holds twice that seldom bites. But
    // many runs under a tighter one end in an error that the contract allows, and show nothing.
    const double tight = plan.favourite.has(Stress::Evict) ? 0.7 : 0.1;
    const uint64_t granule = plan.backend.memory.granule;
    const bool seldom_bites = plan.backend.lazy || plan.backend.memory.lingers;
    const MemoryModel model = seldom_bites && random.chance(tight)
                                  ? MemoryModel{Contract::Evicts, 0, granule}
                                  : plan.backend.memory;
    const uint64_t sufficient = sufficient_cap(plan.program, model);
    const uint64_t live = memory_needs(plan.program, model).live_set + model.overhead;
    const uint64_t slack =
        live > sufficient && random.chance(0.6) ? random.below(live - sufficient) : 0;
    plan.program.settings.cap = sufficient + slack / granule * granule;
  }
}

void stress_poison(Plan& plan) {
  plan.program.settings.poison = plan.random.pick(all_of<Marker>());
}

void stress_allocation(Plan& plan) {
  const FailAlloc failure{plan.random.chance(0.8) ? 0 : plan.random.between(1, 4)};
  insert_near_value(plan.program.statements, plan.random, 0,
                    [&](const Statement&) { return Statement{failure}; });
}

void stress_heap(Plan& plan) {
  plan.program.settings.heap = 1 << plan.random.between(10, 14);
  for_each<Compute>(plan.program.statements, [&](Compute& compute) {
    if (plan.random.chance(0.5)) {
      compute.placement.hints = compute.placement.hints | (plan.backend.hints & Hints{Hint::Boxed});
    }
  });
}

struct ModeRow {
  Stress mode;
  double chance;
  bool needs_garbage;    ///< It has an effect only where handles are dropped.
  void (*apply)(Plan&);  ///< Null where the drops are all that it adds.
};

// The cap comes after whatever changes the memory that a program needs.
constexpr auto kModes = std::to_array<ModeRow>({
    {Stress::EarlyRelease, 0.55, true, nullptr},
    {Stress::TinyNursery, 0.25, true, stress_nursery},
    {Stress::LazyGc, 0.15, true, stress_lazily},
    {Stress::Evict, 0.25, true, stress_evict},
    {Stress::Stall, 0.65, false, stress_stall},
    {Stress::Poison, 0.35, false, stress_poison},
    {Stress::FailAlloc, 0.08, false, stress_allocation},
    {Stress::SmallHeap, 0.05, false, stress_heap},
});
static_assert(kModes.size() == Spelling<Stress>::kNames.size());

StressModes draw_modes(const GeneratorOptions& options, StressModes favourite, Random& random) {
  std::vector<std::pair<Stress, double>> chances;
  chances.reserve(kModes.size());
  for (const ModeRow& row : kModes) {
    chances.emplace_back(row.mode,
                         favourite.has(row.mode) ? std::max(row.chance, 0.7) : row.chance);
  }
  return sample(stress_subsets(options.stress & options.backend.stress, std::move(chances)), random,
                options);
}

void apply_modes(Plan& plan, StressModes modes) {
  Random& random = plan.random;
  const auto wants_drops = [&](const ModeRow& row) {
    return modes.has(row.mode) && row.needs_garbage;
  };
  if (plan.backend.lazy) {
    if (modes.has(Stress::EarlyRelease)) {
      collect_while_launching(plan);
    }
  } else if (std::ranges::any_of(kModes, wants_drops) &&
             plan.backend.stress.has(Stress::EarlyRelease)) {
    add_drops(plan, modes.has(Stress::EarlyRelease) ? Release{random.pick(std::array{0.3, 1.0}),
                                                              random.pick(std::array{0.1, 0.5})}
                                                    : Release{});
  }
  if (plan.backend.measures && random.chance(0.4)) {
    add_measure(plan);
  }
  for (const ModeRow& row : kModes) {
    if (modes.has(row.mode) && row.apply != nullptr) {
      row.apply(plan);
    }
  }
  validate(plan.program);
}

}  // namespace

Duration draw_stall_length(Random& random) {
  const auto length = static_cast<int64_t>(random.log_uniform(100, 50'000));
  return Duration(length < 1000 ? length / 100 * 100 : length / 1000 * 1000);
}

void add_stress(Program& program, const GeneratorOptions& options, StressModes favourite,
                Random& random) {
  const Capabilities& backend = options.backend;
  const StressModes modes = draw_modes(options, favourite, random);
  // A value that nothing reads would only be deleted by a compiler.
  Plan plan{program,          backend, random, favourite, draw_stream_count(backend, random),
            backend.pack == 0};
  place_statements(program, plan.streams,
                   backend.hints - kCallingHints - Hints{Hint::Fused, Hint::Captured}, random);
  if (favourite == kCrowdingStress) {
    // Uploads and their readers have a stream each, so that a dropped batch waits for its reader.
    for_each_statement(program.statements, [](Statement& statement) {
      if (Placement* placement = placement_of(statement)) {
        *placement = {statement.is<Input>() ? 0 : 1};
      }
    });
    plan.may_add = false;
    return apply_modes(plan, kCrowdingStress & options.stress & backend.stress);
  }
  if (backend.hints.has(Hint::Fused)) {
    hint_ops(plan, Hint::Fused, draw_fused_share(plan));
  }
  if (backend.hints.has(Hint::Captured) && random.chance(0.1)) {
    hint_ops(plan, Hint::Captured, 1);
  }
  add_calling_hints(program, backend, random);
  choose_calls(program, backend, plan.streams, CallsOf::Everything, random);
  apply_modes(plan, modes);
}

void redraw_stress(Program& program, const GeneratorOptions& options, StressModes favourite,
                   Random& random) {
  program.settings = {};
  erase_statements(program.statements, is_stress);
  Plan plan{.program = program,
            .backend = options.backend,
            .random = random,
            .favourite = favourite,
            .may_add = false};
  // A runtime that compiles each op by itself has the same kernels on every stream.
  if (options.backend.op_by_op && favourite != kCrowdingStress) {
    constexpr Hints kOfUploads{Hint::Pinned, Hint::External};
    for_each<Input>(program.statements, [&](Input& input) {
      input.placement.hints = input.placement.hints - kOfUploads;
    });
    plan.streams = draw_stream_count(options.backend, random);
    place_statements(program, plan.streams, options.backend.hints & kOfUploads, random);
    choose_calls(program, options.backend, plan.streams, CallsOf::Transfers, random);
  }
  apply_modes(plan, draw_modes(options, favourite, random));
}

}  // namespace gpufuzz
