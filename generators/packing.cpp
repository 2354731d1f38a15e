#include "generators/packing.h"

#include <algorithm>

#include "generators/gradients.h"
#include "program/edit.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

/// Each program after the first has a letter of its own at the end of its names.
constexpr size_t kMostPrograms = 27;

/// A case is full once it has this many programs, or this many statements.
struct Room {
  size_t programs = 1;
  size_t statements = SIZE_MAX;
};

Room draw_room(const Family& family, Random& random, const GeneratorOptions& options) {
  const Capabilities& backend = options.backend;
  const auto [for_compilers, interleaved] = family.packing;
  if (options.pack && (interleaved || (for_compilers && backend.pack > 0))) {
    return {static_cast<size_t>(*options.pack)};
  }
  if (options.statements) {
    return {};
  }
  if (backend.pack > 0 && for_compilers) {
    return {kMostPrograms, static_cast<size_t>(random.between(1, backend.pack))};
  }
  if (backend.interleave > 1 && interleaved) {
    return {static_cast<size_t>(random.between(1, backend.interleave))};
  }
  return {};
}

Block in_turn(std::vector<Block> programs) {
  Block all;
  for (Block& program : programs) {
    std::ranges::move(program, std::back_inserter(all));
  }
  return all;
}

/// All programs advance at one pace, so that a stall at any place finds each of them under way.
Block side_by_side(std::vector<Block> programs) {
  std::vector<std::pair<double, Statement*>> places;
  for (Block& program : programs) {
    for (size_t i = 0; i < program.size(); ++i) {
      const double progress = static_cast<double>(i) / static_cast<double>(program.size());
      places.emplace_back(progress, &program[i]);
    }
  }
  std::ranges::stable_sort(places, {}, &std::pair<double, Statement*>::first);
  Block all;
  for (const auto& place : places) {
    all.push_back(std::move(*place.second));
  }
  return all;
}

/// At the end, they do not keep a compiler from seeing everything at once, nor make the host wait.
void move_results_to_end(Block& block) {
  const auto results = std::stable_partition(block.begin(), block.end(), [](const Statement& each) {
    return !each.is<Output>() && !is_gradient(each);
  });
  std::stable_partition(results, block.end(), is_value_statement);
}

}  // namespace

Program build_packed(const Family& family, Random& random, const GeneratorOptions& options) {
  Program packed = family.build(random, options);
  const Room room = draw_room(family, random, options);
  if (room.programs == 1) {
    return packed;
  }
  std::vector<Block> programs{std::move(packed.statements)};
  for (size_t statements = programs[0].size();
       programs.size() < room.programs && statements < room.statements;) {
    const auto letter = static_cast<char>('a' + programs.size() - 1);
    Block& more = programs.emplace_back(family.build(random, options).statements);
    for_each_name(more, [&](Name& name) { name += letter; });
    statements += more.size();
  }
  packed.statements =
      options.backend.pack > 0 ? in_turn(std::move(programs)) : side_by_side(std::move(programs));
  move_results_to_end(packed.statements);
  validate(packed);
  return packed;
}

int weight_on(const Capabilities& backend, const Family& family) {
  if (backend.pack > 0) {
    return family.weight * (family.packing.for_compilers ? 6 : 1);
  }
  // Interleaving leaves about a third as many cases in a second, which must not thin out the rest.
  const bool is_thinned = backend.interleave > 1 && !family.packing.interleaved;
  // In a backward pass, the runtime itself has to keep streams in order, and not our worker.
  const bool tests_ordering = family.build == build_grad && backend.streams > 1 &&
                              !dtypes_with(backend, {Op::Gradient}, kFloats).empty();
  return family.weight * (is_thinned || tests_ordering ? 3 : 1);
}

}  // namespace gpufuzz
