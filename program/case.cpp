#include "program/case.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "program/case_limits.h"

namespace gpufuzz {
namespace {

Names names_read_by_loop(const Loop& loop) {
  Names names;
  std::unordered_set<Name> inside;
  for (const Carried& carried : loop.carried) {
    names.push_back(carried.initial);
    inside.insert(carried.parameter);
  }
  const auto note = [&](const Name& name) {
    if (inside.insert(name).second) {
      names.push_back(name);
    }
  };
  for (const Statement& statement : loop.body) {
    std::ranges::for_each(names_read(statement), note);
    for (const Value& value : values_defined(statement)) {
      inside.insert(value.name);
    }
  }
  for (const Carried& carried : loop.carried) {
    note(carried.next);
  }
  return names;
}

size_t statements_in(const Program& program) {
  const Settings& settings = program.settings;
  size_t count = 0;
  for (const bool set : {settings.nursery.has_value(), settings.lazy_gc, settings.cap.has_value(),
                         settings.poison.has_value(), settings.heap.has_value()}) {
    count += set ? 1 : 0;
  }
  for_each_statement(program.statements, [&](const Statement&) { ++count; });
  return count;
}

}  // namespace

bool Loop::operator==(const Loop&) const = default;

std::vector<Value> values_defined(const Statement& statement) {
  std::vector<Value> values;
  if (const auto* input = statement.as<Input>()) {
    values.push_back({input->name, input->type});
  } else if (const auto* compute = statement.as<Compute>()) {
    values.push_back({compute->name, compute->type});
  } else if (const auto* loop = statement.as<Loop>()) {
    for (const Carried& carried : loop->carried) {
      values.push_back({carried.result, carried.type});
    }
  }
  return values;
}

Names names_read(const Statement& statement) {
  return std::visit(Overloaded{[](const Compute& compute) { return compute.operands; },
                               [](const Loop& loop) { return names_read_by_loop(loop); },
                               [](const Output& output) { return output.names; },
                               [](const auto&) { return Names{}; }},
                    statement.body);
}

const Placement* placement_of(const Statement& statement) {
  if (const auto* input = statement.as<Input>()) {
    return &input->placement;
  }
  const auto* compute = statement.as<Compute>();
  return compute != nullptr ? &compute->placement : nullptr;
}

Placement* placement_of(Statement& statement) {
  return const_cast<Placement*>(placement_of(std::as_const(statement)));
}

std::string* via_of(Statement& statement) {
  if (auto* output = statement.as<Output>()) {
    return &output->via;
  }
  Placement* placement = placement_of(statement);
  return placement != nullptr ? &placement->via : nullptr;
}

bool is_call_name(std::string_view word) {
  return !word.empty() && word.size() <= limits::kNameLength &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::string call_group_of(const Statement& statement) {
  const auto* compute = statement.as<Compute>();
  return compute != nullptr ? name_of(compute->op) : statement.is<Input>() ? "input" : "output";
}

bool is_value_statement(const Statement& statement) {
  return statement.is<Input>() || statement.is<Compute>() || statement.is<Loop>();
}

bool is_stress(const Statement& statement) {
  return !is_value_statement(statement) && !statement.is<Output>();
}

std::vector<Value> outputs_of(const Program& program) {
  std::unordered_map<Name, Type> types;
  std::vector<Value> outputs;
  for (const Statement& statement : program.statements) {
    for (Value& value : values_defined(statement)) {
      types.emplace(std::move(value.name), std::move(value.type));
    }
    if (const auto* output = statement.as<Output>()) {
      for (const Name& name : output->names) {
        outputs.push_back({name, types.at(name)});
      }
    }
  }
  return outputs;
}

uint64_t huge_bytes_of(const Block& block) {
  uint64_t bytes = 0;
  for_each<Compute>(block, [&](const Compute& compute) {
    bytes += is_huge(compute.type) ? compute.type.bytes() : 0;
  });
  return bytes;
}

bool has_stall(const Program& program) {
  bool found = false;
  for_each<Stall>(program.statements, [&](const Stall&) { found = true; });
  return found;
}

size_t data_set_count(const Program& program) {
  size_t count = 1;
  for_each<Input>(program.statements,
                  [&](const Input& input) { count = std::max(count, input.data.size()); });
  return count;
}

size_t statement_count(const Case& counted) {
  size_t count = statements_in(counted.program);
  for (const Program& warmup : counted.warmups) {
    count += statements_in(warmup);
  }
  return count;
}

}  // namespace gpufuzz
