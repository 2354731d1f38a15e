#include "harness/triage/trigger.h"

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

bool has_discarded_ops(const Program& program) {
  const auto ops = [](const Block& block) {
    return std::ranges::count_if(block, is_value_statement) -
           std::ranges::count_if(block, &Statement::is<Input>);
  };
  Block needed = program.statements;
  remove_dead(needed);
  return ops(needed) < ops(program.statements);
}

Op stand_in_for(Op op) { return kStrideOps.has(op) ? Op::Reverse : op; }

std::set<std::string> calls_in(Block block) {
  std::set<std::string> calls;
  for_each_statement(block, [&](Statement& statement) {
    if (const std::string* via = via_of(statement); via != nullptr && !via->empty()) {
      calls.insert(call_group_of(statement) + " via=" + *via);
    }
  });
  return calls;
}

}  // namespace

Program without(Program program, Features features) {
  if (features.has(Feature::Discards)) {
    remove_dead(program.statements);
  }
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
            std::pair{Feature::Pinned, Hint::Pinned}, std::pair{Feature::Fused, Hint::Fused},
            std::pair{Feature::InPlace, Hint::InPlace}, std::pair{Feature::Donated, Hint::Donated},
            std::pair{Feature::Captured, Hint::Captured}}) {
        placement->hints =
            features.has(feature) ? placement->hints - Hints{hint} : placement->hints;
      }
    }
    if (std::string* via = via_of(statement); via != nullptr && features.has(Feature::Calls)) {
      via->clear();
    }
  });
  return program;
}

Features features_of(const Program& program, bool lazy) {
  Features present;
  for (const Feature feature : all_of<Feature>()) {
    if (feature == Feature::Discards ? lazy && has_discarded_ops(program)
                                     : without(program, Features{feature}) != program) {
      present.insert(feature);
    }
  }
  return present;
}

Trigger trigger_of(const Program& reduced, bool lazy) {
  Trigger trigger{features_of(reduced, lazy)};
  const auto empty = empty_values(reduced.statements);
  for_each<Compute>(reduced.statements, [&](const Compute& compute) {
    trigger.ops.insert(compute.op);
    trigger.empty |= touches(compute, empty);
  });
  trigger.calls = calls_in(reduced.statements);
  trigger.huge = huge_bytes_of(reduced.statements) > 0;
  if (trigger.huge) {
    // Those that only read a few of its elements stand for each other.
    trigger.ops = {};
    for_each<Compute>(reduced.statements, [&](const Compute& compute) {
      if (is_huge(compute.type) || compute.op == Op::Fold) {
        trigger.ops.insert(compute.op);
      }
    });
  }
  // With nothing else to blame, the plain ops themselves are at fault.
  if (!(trigger.ops - kPlainOps).empty() || trigger.empty || !trigger.features.empty()) {
    trigger.ops = trigger.ops - kPlainOps;
  }
  return trigger;
}

bool could_trigger(const Program& program, const Trigger& trigger) {
  Ops missing = trigger.ops;
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    missing.erase(compute.op);
    missing.erase(stand_in_for(compute.op));
  });
  return missing.empty() && std::ranges::includes(calls_in(program.statements), trigger.calls) &&
         (!trigger.huge || huge_bytes_of(program.statements) > 0);
}

std::vector<Program> without_parts(const Program& program, const Trigger& trigger,
                                   const Accuracy& accuracy) {
  std::vector<Program> rests;
  for (const Feature feature : (trigger.features & features_of(program, true)).values()) {
    // Poison only shows stale memory, which the failure may also get by a block's reuse.
    // A stall only widens a race, which a GPU may also lose without one.
    if (feature != Feature::Poison && !(feature == Feature::Stall && trigger.is_specific())) {
      rests.push_back(without(program, Features{feature}));
    }
  }
  const auto replace = [&](const std::function<bool(const Compute&)>& to_blame) {
    replace_by_values(
        rests.emplace_back(program).statements, accuracy, [&](const Statement& statement) {
          bool found = false;
          const Block alone{statement};
          for_each<Compute>(alone, [&](const Compute& compute) { found |= to_blame(compute); });
          return found;
        });
  };
  for (const Op op : trigger.ops.values()) {
    replace(
        [&](const Compute& compute) { return compute.op == op || stand_in_for(compute.op) == op; });
  }
  if (trigger.ops.empty() && trigger.empty) {
    const auto empty = empty_values(program.statements);
    replace([&](const Compute& compute) { return touches(compute, empty); });
  }
  return rests;
}

std::string finding_id(const std::string& backend, Kind kind, const Trigger& trigger) {
  const std::string key = fmt::format("{}|{}|{}|{}{}{}", backend, join(trigger.features.names()),
                                      join(trigger.ops.names()), trigger.empty, join(trigger.calls),
                                      trigger.huge ? "|huge" : "");
  return finding_id(kind, key);
}

std::string finding_id(Kind kind, std::string_view key) {
  uint32_t hash = 2166136261;  // FNV-1a, since ids are stored and must not vary with the library.
  for (const unsigned char letter : key) {
    hash = (hash ^ letter) * 16777619;
  }
  return fmt::format("{}-{:08x}", name_of(kind), hash);
}

}  // namespace gpufuzz
