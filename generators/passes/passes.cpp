#include "generators/passes/passes.h"

#include <algorithm>
#include <set>

#include "program/edit.h"
#include "program/memory_needs.h"

namespace gpufuzz {
namespace {

void tighten_cap(const Edit& edit) {
  if (auto& cap = edit.program.settings.cap) {
    cap = std::min(*cap, sufficient_cap(edit.program, edit.backend.memory));
  }
}

/// Where the runtime chooses streams and frees by itself, a lifetime bug often needs only the
/// graph. That makes all later candidates of one small kernel, which is compiled already.
void keep_only_the_graph(const Edit& edit) {
  if (!edit.backend.lazy) {
    return;
  }
  const Type plain{DType::I32, {1}};
  size_t inputs = 0;
  for_each<Input>(edit.block(), [&](Input& input) {
    if (input.type != plain) {
      input.type = plain;
      input.data = {default_data(plain.dtype, distinct_seed(inputs))};
    }
    ++inputs;
  });
  for_each<Compute>(edit.block(), [&](Compute& compute) {
    if (compute.operands.empty()) {
      compute.op = Op::Fill;
      compute.attributes = {plain.dtype, plain.shape, {.integer = 3}};
    } else {
      compute.op = Op::Add;
      compute.operands = {compute.operands.front(), compute.operands.back()};
      compute.attributes = {};
    }
  });
}

// Items are tried from the last to the first, so the lowest ceiling stands last.
constexpr std::array<int64_t, 4> kCeilings{1025, 33, 2, 1};

size_t count_ceilings(const Program& /*program*/) { return kCeilings.size(); }

void cap_extents(const Edit& edit) {
  // It would take many arrays to fill a cap, once they are smaller than the overhead in it.
  const MemoryModel& memory = edit.backend.memory;
  const bool fills_cap = edit.program.settings.cap && memory.contract == Contract::Evicts;
  const auto ceiling = std::max<int64_t>(kCeilings[edit.first], fills_cap ? memory.overhead : 0);
  resize_extents(edit.block(), [&](int64_t extent) { return std::min(extent, ceiling); });
}

/// Small arrays and a tight cap make every later candidate cheaper, and likelier to fail.
constexpr auto kFirstPasses = std::to_array<ProgramPass>({
    {"tighten the cap", count_once, tighten_cap, false},
    {"keep only the graph", count_once, keep_only_the_graph, false},
    {"cap extents", count_ceilings, cap_extents, false},
});

}  // namespace

std::span<const ProgramPass> program_passes() {
  static const std::vector<ProgramPass> passes = [] {
    std::vector<ProgramPass> all(kFirstPasses.begin(), kFirstPasses.end());
    // Stress comes last, because it is what keeps the other passes' candidates failing.
    for (const auto table : {statement_passes(), data_passes(), stress_passes()}) {
      all.insert(all.end(), table.begin(), table.end());
    }
    return all;
  }();
  return passes;
}

size_t count_once(const Program& /*program*/) { return 1; }

size_t count_values(const Program& program) {
  size_t count = 0;
  for_each_statement(program.statements,
                     [&](const Statement& s) { count += is_value_statement(s) ? 1 : 0; });
  return count;
}

void for_covered_values(const Edit& edit, const std::function<void(Statement&)>& change) {
  size_t item = 0;
  for_each_statement(edit.block(), [&](Statement& statement) {
    if (is_value_statement(statement) && edit.covers(item++)) {
      change(statement);
    }
  });
}

uint64_t distinct_seed(size_t n) {
  static const std::vector<uint64_t> seeds = [] {
    std::vector<uint64_t> found;
    std::set<uint8_t> starts;
    for (uint64_t seed = 1; seed < 100; ++seed) {
      Bytes start;
      append_data(default_data(DType::U8, seed), {DType::U8}, start);
      if (starts.insert(start[0]).second) {
        found.push_back(seed);
      }
    }
    return found;
  }();
  return n < seeds.size() ? seeds[n] : 100 + n;
}

}  // namespace gpufuzz
