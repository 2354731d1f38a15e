#include "harness/reduce/trigger.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "harness/reduce/passes.h"
#include "program/edit.h"

namespace gpufuzz {
namespace {

/// What the reducer turns other ops into, when any op would do.
constexpr Ops kPlainOps{Op::Add, Op::Fill};

std::unordered_set<Name> empty_values(const Block& block) {
  std::unordered_set<Name> names;
  for_each_statement(block, [&](const Statement& statement) {
    for (const Value& value : values_defined(statement)) {
      if (value.type.elements() == 0) {
        names.insert(value.name);
      }
    }
  });
  return names;
}

bool touches(const Compute& compute, const std::unordered_set<Name>& names) {
  return compute.type.elements() == 0 ||
         std::ranges::any_of(compute.operands,
                             [&](const Name& name) { return names.contains(name); });
}

}  // namespace

Program without(Program program, Features features) {
  Settings& settings = program.settings;
  settings.heap = features.has(Feature::SmallHeap) ? std::nullopt : settings.heap;
  settings.lazy_gc = !features.has(Feature::LazyGc) && settings.lazy_gc;
  settings.nursery = features.has(Feature::TinyNursery) ? std::nullopt : settings.nursery;
  settings.cap = features.has(Feature::Evict) ? std::nullopt : settings.cap;
  settings.poison = features.has(Feature::Poison) ? std::nullopt : settings.poison;
  erase_statements(program.statements, [&](const Statement& statement) {
    return (statement.is<FailAlloc>() && features.has(Feature::FailAlloc)) ||
           (statement.is<Evict>() && features.has(Feature::Evict)) ||
           (statement.is<Stall>() && features.has(Feature::Stall)) ||
           ((statement.is<Drop>() || statement.is<Collect>()) && features.has(Feature::Release));
  });
  for_each_statement(program.statements, [&](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->stream = features.has(Feature::Streams) ? 0 : placement->stream;
      for (const auto& [feature, hint] :
           {std::pair{Feature::Boxed, Hint::Boxed}, std::pair{Feature::External, Hint::External},
            std::pair{Feature::Pinned, Hint::Pinned}, std::pair{Feature::Fused, Hint::Fused}}) {
        placement->hints =
            features.has(feature) ? placement->hints - Hints{hint} : placement->hints;
      }
    }
  });
  return program;
}

Features features_of(const Program& program) {
  Features present;
  for (const Feature feature : all_of<Feature>()) {
    if (without(program, Features{feature}) != program) {
      present.insert(feature);
    }
  }
  return present;
}

Trigger trigger_of(const Program& reduced) {
  Trigger trigger{features_of(reduced)};
  const auto empty = empty_values(reduced.statements);
  for_each<Compute>(reduced.statements, [&](const Compute& compute) {
    trigger.ops.insert(compute.op);
    trigger.empty |= touches(compute, empty);
  });
  // With nothing else to blame, the plain ops themselves are at fault.
  if (!(trigger.ops - kPlainOps).empty() || trigger.empty || !trigger.features.empty()) {
    trigger.ops = trigger.ops - kPlainOps;
  }
  return trigger;
}

std::vector<Program> without_parts(const Program& program, const Trigger& trigger,
                                   const Accuracy& accuracy) {
  std::vector<Program> rests;
  for (const Feature feature : (trigger.features & features_of(program)).values()) {
    // Poison only shows stale memory, which the failure may also get by a block's reuse.
    if (feature != Feature::Poison) {
      rests.push_back(without(program, Features{feature}));
    }
  }
  if (trigger.ops.empty() && !trigger.empty) {
    return rests;
  }
  const auto empty = empty_values(program.statements);
  const auto to_blame = [&](const Statement& statement) {
    bool found = false;
    const Block alone{statement};
    for_each<Compute>(alone, [&](const Compute& compute) {
      found |= trigger.ops.empty() ? touches(compute, empty) : trigger.ops.has(compute.op);
    });
    return found;
  };
  replace_by_values(rests.emplace_back(program).statements, accuracy, to_blame);
  return rests;
}

std::string finding_id(const std::string& backend, Kind kind, const Trigger& trigger) {
  const std::string key = fmt::format("{}|{}|{}|{}", backend, join(trigger.features.names()),
                                      join(trigger.ops.names()), trigger.empty);
  uint32_t hash = 2166136261;  // FNV-1a, since ids are stored and must not vary with the library.
  for (const unsigned char letter : key) {
    hash = (hash ^ letter) * 16777619;
  }
  return fmt::format("{}-{:08x}", name_of(kind), hash);
}

}  // namespace gpufuzz
