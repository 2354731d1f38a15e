#include "generators/neighbours.h"

#include <algorithm>

#include "generators/builder.h"
#include "generators/ingredients.h"
#include "generators/stress_plan.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Keeps the change only if the program still has a meaning, and is as well determined.
template <class Change>
bool try_change(Program& program, const GeneratorOptions& options, Change change) {
  try {
    Program changed = program;
    change(changed);
    validate(changed);
    if (first_unsupported(changed, options.backend)) {
      return false;
    }
    for (size_t data_set = 0; data_set < data_set_count(changed); ++data_set) {
      if (undetermined_share(evaluate(changed, options.backend.accuracy, data_set)) > 0.01) {
        return false;
      }
    }
    program = std::move(changed);
    return true;
  } catch (const InvalidProgram&) {
    return false;
  }
}

/// Listed values are somebody's real data, whose size is not ours to change.
bool has_listed_data(const Program& program) {
  bool listed = false;
  for_each<Input>(program.statements, [&](const Input& input) {
    listed |= std::holds_alternative<Literal>(input.data[0]) && input.type.elements() > 1;
  });
  return listed;
}

void change_extent(Program& program, const GeneratorOptions& options, Random& random) {
  const std::vector<int64_t> extents = extents_in(program.statements);
  if (!extents.empty()) {
    const int64_t from = random.pick(extents);
    const int64_t to =
        options.elements.value_or(sample(gpufuzz::extents(1 << 17), random, options));
    resize_extents(program.statements,
                   [&](int64_t extent) { return extent == from ? to : extent; });
  }
}

/// Inserts a few statements, with outputs of their own, that read what is live at a random place.
void add_statements(Program& program, const GeneratorOptions& options, Random& random) {
  Block& block = program.statements;
  const auto place = block.begin() + random.between(1, std::ssize(block));
  Builder builder(random, options, draw_palette(random, options, Ops::all(), kEveryDType),
                  Block(block.begin(), place));
  builder.out.names = NameSource(block);
  for (auto statement = block.begin(); statement != place; ++statement) {
    for (const Value& value : values_defined(*statement)) {
      if (std::find(statement, place, Statement{Drop{value.name}}) == place &&
          !is_huge(value.type)) {
        builder.offer(value.name);
      }
    }
  }
  grow_to(builder, builder.size() + random.between(1, 6));
  Block grown = std::move(builder.out.block);
  grown.insert(grown.end(), place, block.end());
  grown.push_back({Output{builder.unchecked()}});
  remove_dangling(block = std::move(grown));
}

/// Outputs the doubles of some values in their place, which turns those values into temporaries.
void lengthen_chains(Program& program, const GeneratorOptions& options, Random& random) {
  Emitter out(program.statements);
  out.block.clear();
  for (Statement& statement : program.statements) {
    auto* output = statement.as<Output>();
    for (Name& name : output != nullptr ? std::span(output->names) : std::span<Name>()) {
      while (options.backend.has(Op::Add, out.type_of(name).dtype) && random.chance(0.5)) {
        name = out.apply(Op::Add, {name, name});
      }
    }
    out.block.push_back(std::move(statement));
  }
  program.statements = std::move(out.block);
}

void vary_stress(Program& program, const GeneratorOptions& options, Random& random) {
  Capabilities allowed = options.backend;
  allowed.stress = allowed.stress & options.stress;
  program = fit_stress(std::move(program), allowed);
  for_each<Stall>(program.statements, [&](Stall& stall) {
    if (random.chance(0.3)) {
      stall = {draw_stall_length(random),
               std::max<int64_t>(stall.launch + random.between(-1, 1), 0)};
    }
  });
  for_each_statement(program.statements, [&](Statement& statement) {
    if (Placement* placement = placement_of(statement);
        placement != nullptr && random.chance(0.1)) {
      placement->stream = static_cast<int>(random.below(std::min(allowed.streams, 4)));
    }
  });
}

}  // namespace

Case draw_neighbour(Random& random, const GeneratorOptions& options) {
  Case neighbour{.warmups = options.from->warmups, .program = options.from->program};
  Program& program = neighbour.program;
  Program calm = program;
  remove_stress(calm);
  const bool keeps_stress = calm != program && random.chance(0.5);
  if (!keeps_stress) {
    program = std::move(calm);
  }
  if (!has_listed_data(program) && random.chance(0.4)) {
    try_change(program, options,
               [&](Program& changed) { change_extent(changed, options, random); });
  }
  if (random.chance(0.3)) {
    try_change(program, options,
               [&](Program& changed) { add_statements(changed, options, random); });
  }
  if (random.chance(0.3)) {
    try_change(program, options,
               [&](Program& changed) { lengthen_chains(changed, options, random); });
  }
  if (keeps_stress) {
    vary_stress(program, options, random);
  } else {
    add_stress(program, options, kLifetimeStress, random);
  }
  return neighbour;
}

void redraw_data(Program& program, const GeneratorOptions& options, Random& random) {
  // In a long program, new data for all inputs are likely to be undefined somewhere.
  for (const double share : {1.0, 0.3, 0.1}) {
    const auto reseed = [&](Program& changed) {
      for_each<Input>(changed.statements, [&](Input& input) {
        auto* seeded = std::get_if<Seeded>(input.data.data());
        // A compiler may take a host scalar for a constant, and compile again for each value.
        if (seeded != nullptr && !input.placement.hints.has(Hint::Host) && random.chance(share)) {
          seeded->seed = random.below(100'000);
        }
      });
    };
    if (try_change(program, options, reseed)) {
      return;
    }
  }
}

}  // namespace gpufuzz
