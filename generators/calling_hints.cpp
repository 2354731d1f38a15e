#include "generators/calling_hints.h"

#include <algorithm>

namespace gpufuzz {
namespace {

/// Most arrays that are not contiguous come from a transposition.
Hint draw_layout(Random& random, int64_t rank) {
  if (rank >= 2 && random.chance(0.6)) {
    return rank >= 3 && random.chance(0.5) ? Hint::ChannelsLast : Hint::Transposed;
  }
  return random.chance(0.5) ? Hint::Strided : Hint::Offset;
}

}  // namespace

void add_calling_hints(Program& program, const Capabilities& backend, Random& random) {
  if ((backend.hints & kCallingHints).empty() || huge_bytes_of(program.statements) > 0) {
    return;
  }
  const auto add = [&](Placement& placement, Hints hints) {
    placement.hints = placement.hints | (hints & backend.hints);
  };
  const double laid_out = random.pick(std::array{0.0, 0.3, 0.9});
  Names broadcast;
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    if (compute.op == Op::Broadcast) {
      broadcast.push_back(compute.operands[0]);
    }
  });
  const bool has_host_scalars = random.chance(0.8);
  bool takes_numbers = false;
  for_each<Input>(program.statements, [&](Input& input) {
    if (input.type.rank() == 0 && has_host_scalars &&
        std::ranges::count(broadcast, input.name) > 0) {
      add(input.placement, {Hint::Host});
      takes_numbers = true;
    } else if (input.type.elements() > 1 && random.chance(laid_out)) {
      add(input.placement, {draw_layout(random, input.type.rank())});
    }
  });
  // Unless the function is dynamic, a host scalar is just another constant to its compiler.
  Hints of_function;
  if (random.chance(takes_numbers ? 0.4 : 0.1)) {
    of_function.insert(Hint::Dynamic);
  }
  if (random.chance(0.15)) {
    of_function.insert(Hint::Repeated);
  }
  const double implicit = random.pick(std::array{0.3, 1.0, 1.0});
  for_each<Compute>(program.statements, [&](Compute& compute) {
    add(compute.placement, of_function);
    if (Ops{Op::Fill, Op::Broadcast, Op::Cast}.has(compute.op) && random.chance(implicit)) {
      add(compute.placement, {Hint::Implicit});
    }
  });
}

}  // namespace gpufuzz
