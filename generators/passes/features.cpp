#include "generators/passes/features.h"

#include <algorithm>

#include "program/edit.h"

namespace gpufuzz {
namespace {

bool has_discarded_ops(const Program& program) {
  const auto ops = [](const Block& block) {
    return std::ranges::count_if(block, is_value_statement) -
           std::ranges::count_if(block, &Statement::is<Input>);
  };
  Block needed = program.statements;
  remove_dead(needed);
  return ops(needed) < ops(program.statements);
}

}  // namespace

Feature feature_of(Hint hint) { return parse_named<Feature>(name_of(hint)); }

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
      for (const Hint hint : placement->hints.empty() ? std::vector<Hint>() : all_of<Hint>()) {
        if (features.has(feature_of(hint))) {
          placement->hints.erase(hint);
        }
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
  const auto note = [&](Feature feature, bool holds) {
    if (holds) {
      present.insert(feature);
    }
  };
  const Settings& settings = program.settings;
  note(Feature::Discards, lazy && has_discarded_ops(program));
  note(Feature::SmallHeap, settings.heap.has_value());
  note(Feature::LazyGc, settings.lazy_gc);
  note(Feature::TinyNursery, settings.nursery.has_value());
  note(Feature::Evict, settings.cap.has_value());
  note(Feature::Poison, settings.poison.has_value());
  Hints hints;
  for_each_statement(program.statements, [&](const Statement& statement) {
    note(Feature::FailAlloc, statement.is<FailAlloc>());
    note(Feature::Evict, statement.is<Evict>());
    note(Feature::Stall, statement.is<Stall>());
    note(Feature::Release, statement.is<Drop>() || statement.is<Collect>());
    note(Feature::Calls, statement.is<Output>() && !statement.as<Output>()->via.empty());
    if (const Placement* placement = placement_of(statement)) {
      note(Feature::Streams, placement->stream != 0);
      note(Feature::Calls, !placement->via.empty());
      hints = hints | placement->hints;
    }
  });
  for (const Hint hint : hints.values()) {
    present.insert(feature_of(hint));
  }
  return present;
}

}  // namespace gpufuzz
