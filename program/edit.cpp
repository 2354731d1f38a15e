#include "program/edit.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace gpufuzz {
namespace {

using NameSet = std::unordered_set<Name>;

void for_each_use(Statement& statement, const std::function<void(Name&)>& change) {
  std::visit(
      Overloaded{[&](Compute& compute) { std::ranges::for_each(compute.operands, change); },
                 [&](Output& output) { std::ranges::for_each(output.names, change); },
                 [&](Drop& drop) { change(drop.name); }, [&](Evict& evict) { change(evict.name); },
                 [&](Loop& loop) {
                   for (Carried& carried : loop.carried) {
                     change(carried.initial);
                     change(carried.next);
                   }
                 },
                 [](auto&) {}},
      statement.body);
}

void keep_defined(Block& block, NameSet& live);

/// Returns whether the loop can stay.
bool keep_defined_in_loop(Loop& loop, const NameSet& live) {
  std::erase_if(loop.carried,
                [&](const Carried& carried) { return !live.contains(carried.initial); });
  NameSet inside = live;
  for (const Carried& carried : loop.carried) {
    inside.insert(carried.parameter);
  }
  keep_defined(loop.body, inside);
  for (Carried& carried : loop.carried) {
    if (!inside.contains(carried.next)) {
      carried.next = carried.parameter;
      std::erase(loop.body, Statement{Drop{carried.parameter}});
    }
  }
  return !loop.carried.empty();
}

void keep_defined(Block& block, NameSet& live) {
  const auto is_live = [&](const Name& name) { return live.contains(name); };
  NameSet already_output;
  Block kept;
  for (Statement& statement : block) {
    const bool stays = std::visit(
        Overloaded{[&](Compute& compute) { return std::ranges::all_of(compute.operands, is_live); },
                   [&](Loop& loop) { return keep_defined_in_loop(loop, live); },
                   [&](Drop& drop) { return live.erase(drop.name) > 0; },
                   [&](Evict& evict) { return is_live(evict.name); },
                   [&](Output& output) {
                     std::erase_if(output.names, [&](const Name& name) {
                       return !is_live(name) || !already_output.insert(name).second;
                     });
                     return !output.names.empty();
                   },
                   [](auto&) { return true; }},
        statement.body);
    if (stays) {
      for (Value& value : values_defined(statement)) {
        live.insert(std::move(value.name));
      }
      kept.push_back(std::move(statement));
    }
  }
  block = std::move(kept);
}

void keep_needed(Block& block, NameSet& needed) {
  Block kept;
  for (auto statement = block.rbegin(); statement != block.rend(); ++statement) {
    const auto is_needed = [&](const Value& value) { return needed.contains(value.name); };
    if (is_value_statement(*statement) &&
        std::ranges::none_of(values_defined(*statement), is_needed)) {
      continue;
    }
    if (auto* loop = statement->as<Loop>()) {
      for (const Carried& carried : loop->carried) {
        needed.insert(carried.next);
      }
      keep_needed(loop->body, needed);
    }
    for (Name& name : names_read(*statement)) {
      needed.insert(std::move(name));
    }
    kept.push_back(std::move(*statement));
  }
  block.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

/// One pass of a loop under fresh names. `current` holds the carried values before and after, and
/// `held` those that earlier passes made and have not dropped.
Block copy_pass(const Loop& loop, Names& current, const std::set<Name>& held, NameSource& names) {
  Block body = loop.body;
  std::unordered_map<Name, Name> renamed;
  for (size_t i = 0; i < current.size(); ++i) {
    renamed[loop.carried[i].parameter] = current[i];
  }
  std::erase_if(body, [&](const Statement& statement) {
    // Dropping a parameter frees its value only if no other name has that too.
    const auto* drop = statement.as<Drop>();
    const auto value = drop != nullptr ? renamed.find(drop->name) : renamed.end();
    return statement.is<Measure>() ||
           (value != renamed.end() &&
            (!held.contains(value->second) || std::ranges::count(current, value->second) > 1));
  });
  for_each_statement(body, [&](const Statement& statement) {
    for (const Value& value : values_defined(statement)) {
      renamed[value.name] = names.fresh("u");
    }
    if (const auto* inner = statement.as<Loop>()) {
      for (const Carried& carried : inner->carried) {
        renamed[carried.parameter] = names.fresh("u");
      }
    }
  });
  const auto rename = [&](Name& name) {
    const auto found = renamed.find(name);
    name = found == renamed.end() ? name : found->second;
  };
  for_each_name(body, rename);
  for (size_t i = 0; i < current.size(); ++i) {
    rename(current[i] = loop.carried[i].next);
  }
  return body;
}

void resize_inputs(Block& block, const std::function<int64_t(int64_t)>& resize) {
  for_each<Input>(block, [&](Input& input) {
    std::ranges::transform(input.type.shape, input.type.shape.begin(), resize);
    for (Data& data : input.data) {
      if (auto* literal = std::get_if<Literal>(&data)) {
        const Number last = literal->values.empty() ? Number{} : literal->values.back();
        literal->values.resize(input.type.elements(), last);
      }
    }
  });
}

}  // namespace

NameSource::NameSource(const Block& block) {
  for_each_statement(block, [&](const Statement& statement) {
    for (const Value& value : values_defined(statement)) {
      claim(value.name);
    }
  });
  for_each<Loop>(block, [&](const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      claim(carried.parameter);
    }
  });
}

Name NameSource::fresh(const std::string& prefix) {
  int& counter = counters_[prefix];
  Name name;
  do {
    name = prefix + std::to_string(counter++);
  } while (!claim(name));
  return name;
}

void erase_statements(Block& block, const std::function<bool(const Statement&)>& unwanted) {
  Block kept;
  kept.reserve(block.size());
  for (Statement& statement : block) {
    const bool erased = unwanted(statement);
    if (auto* loop = statement.as<Loop>()) {
      erase_statements(loop->body, unwanted);
    }
    if (!erased) {
      kept.push_back(std::move(statement));
    }
  }
  block = std::move(kept);
}

void for_each_name(Block& block, const std::function<void(Name&)>& change) {
  for_each_statement(block, [&](Statement& statement) {
    for_each_use(statement, change);
    if (auto* input = statement.as<Input>()) {
      change(input->name);
    } else if (auto* compute = statement.as<Compute>()) {
      change(compute->name);
    } else if (auto* loop = statement.as<Loop>()) {
      for (Carried& carried : loop->carried) {
        change(carried.parameter);
        change(carried.result);
      }
    }
  });
}

void replace_uses(Block& block, const Name& from, const Name& to) {
  erase_statements(block, [&](const Statement& statement) {
    const auto* drop = statement.as<Drop>();
    return drop != nullptr && (drop->name == from || drop->name == to);
  });
  for_each_statement(block, [&](Statement& statement) {
    for_each_use(statement, [&](Name& name) { name = name == from ? to : name; });
  });
}

void remove_dangling(Block& block) {
  NameSet live;
  keep_defined(block, live);
}

void remove_dead(Block& block) {
  NameSet needed;
  keep_needed(block, needed);
  remove_dangling(block);
}

void keep_outputs(Block& block, const Names& kept) {
  for_each<Output>(block, [&](Output& output) {
    std::erase_if(output.names,
                  [&](const Name& name) { return std::ranges::count(kept, name) == 0; });
  });
  remove_dead(block);
}

void remove_stress(Program& program) {
  program.settings = {};
  erase_statements(program.statements, is_stress);
  for_each_statement(program.statements, [](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      *placement = {};
    } else if (auto* output = statement.as<Output>()) {
      output->via.clear();
    }
  });
}

void unroll_loop(Block& block, size_t index, NameSource& names) {
  const Loop loop = std::move(*block[index].as<Loop>());
  Names current;
  for (const Carried& carried : loop.carried) {
    current.push_back(carried.initial);
  }
  Block unrolled;
  std::set<Name> held;
  for (int64_t pass = 0; pass < loop.passes; ++pass) {
    for (Statement& statement : copy_pass(loop, current, held, names)) {
      for (const Value& value : values_defined(statement)) {
        held.insert(value.name);
      }
      if (const auto* drop = statement.as<Drop>()) {
        held.erase(drop->name);
      }
      unrolled.push_back(std::move(statement));
    }
    std::erase_if(held, [&](const Name& name) {
      const bool carried_on = std::ranges::find(current, name) != current.end();
      if (!carried_on) {
        unrolled.push_back({Drop{name}});
      }
      return !carried_on;
    });
  }
  block.erase(block.begin() + index);
  block.insert(block.begin() + index, unrolled.begin(), unrolled.end());
  for (size_t i = 0; i < current.size(); ++i) {
    replace_uses(block, loop.carried[i].result, current[i]);
  }
}

void move_positions(Block& block, const std::function<int64_t(int64_t)>& move) {
  resize_inputs(block, move);
  for_each<Compute>(block, [&](Compute& compute) {
    Attributes& attributes = compute.attributes;
    std::ranges::transform(attributes.shape, attributes.shape.begin(), move);
    for (int64_t* position : {&attributes.start, &attributes.stop, &attributes.size}) {
      *position = move(*position);
    }
  });
}

void resize_extents(Block& block, const std::function<int64_t(int64_t)>& resize) {
  resize_inputs(block, resize);
  for_each<Compute>(block, [&](Compute& compute) {
    Attributes& attributes = compute.attributes;
    std::ranges::transform(attributes.shape, attributes.shape.begin(), resize);
    if (compute.op == Op::Slice && resize(attributes.stop) != attributes.stop) {
      attributes.stop = resize(attributes.stop);
      attributes.start = std::clamp<int64_t>(attributes.stop - 1, 0, attributes.start);
    }
    attributes.size = compute.op == Op::SliceAt ? resize(attributes.size) : attributes.size;
    if (compute.op == Op::Update && attributes.axis < compute.type.rank()) {
      // The end stays as far away as it was, if there is room.
      const int64_t extent = compute.type.shape[attributes.axis];
      attributes.start = std::max<int64_t>(attributes.start - (extent - resize(extent)), 0);
    }
  });
}

std::vector<int64_t> extents_in(const Block& block) {
  std::set<int64_t> extents;
  for_each<Input>(block, [&](const Input& input) {
    extents.insert(input.type.shape.begin(), input.type.shape.end());
  });
  for_each<Compute>(block, [&](const Compute& compute) {
    extents.insert(compute.attributes.shape.begin(), compute.attributes.shape.end());
    if (compute.op == Op::SliceAt) {
      extents.insert(compute.attributes.size);
    }
  });
  return {extents.rbegin(), extents.rend()};
}

}  // namespace gpufuzz
