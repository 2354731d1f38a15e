#include "backends/accelerate/export_stages.h"

#include <set>

#include "backends/export/export_data.h"
#include "program/edit.h"

namespace gpufuzz::accelerate {
namespace {

/// Each loop by itself, and the ops between loops together.
std::vector<Block> split_at_loops(const Block& block) {
  std::vector<Block> blocks;
  for (const Statement& statement : block) {
    if (statement.is<Compute>() && !blocks.empty() && blocks.back().back().is<Compute>()) {
      blocks.back().push_back(statement);
    } else if (statement.is<Compute>() || statement.is<Loop>()) {
      blocks.push_back({statement});
    }
  }
  return blocks;
}

/// The names that the statements read and do not define.
std::set<Name> free_in(const Block& block) {
  std::set<Name> free;
  for (const Statement& statement : block) {
    const Names read = names_read(statement);
    free.insert(read.begin(), read.end());
  }
  for (const auto& [name, type] : types_in({{}, block})) {
    free.erase(name);
  }
  return free;
}

Program part_of(const Names& inputs, const Block& block, const Names& outputs,
                const std::map<Name, Type>& types) {
  Program part;
  for (const Name& name : inputs) {
    part.statements.emplace_back().body = Input{name, types.at(name)};
  }
  part.statements.insert(part.statements.end(), block.begin(), block.end());
  part.statements.emplace_back().body = Output{outputs};
  return part;
}

Stage loop_stage(const Loop& loop, const std::map<Name, Type>& types) {
  Names inputs;
  Names yields;
  std::ranges::transform(loop.carried, std::back_inserter(inputs), &Carried::parameter);
  std::ranges::transform(loop.carried, std::back_inserter(yields), &Carried::next);
  std::ranges::copy(free_in(part_of(inputs, loop.body, yields, types).statements),
                    std::back_inserter(inputs));
  return {part_of(inputs, loop.body, yields, types), loop};
}

}  // namespace

Program needed_part(Program program, const Names& instead) {
  erase_statements(program.statements, [&](const Statement& statement) {
    return is_stress(statement) || (statement.is<Output>() && !instead.empty());
  });
  if (!instead.empty()) {
    program.statements.emplace_back().body = Output{instead};
  }
  remove_dead(program.statements);
  return program;
}

Names discarded_values(const Program& program) {
  std::set<Name> used;
  for (const Statement& statement : program.statements) {
    const Names read = is_stress(statement) ? Names() : names_read(statement);
    used.insert(read.begin(), read.end());
  }
  Names discarded;
  for (const Statement& statement : program.statements) {
    Names names;
    std::ranges::transform(values_defined(statement), std::back_inserter(names), &Value::name);
    if (!statement.is<Input>() &&
        std::ranges::none_of(names, [&](const Name& name) { return used.contains(name); })) {
      discarded.insert(discarded.end(), names.begin(), names.end());
    }
  }
  return discarded;
}

std::vector<Stage> stages_of(const Program& program) {
  const std::map<Name, Type> types = types_in(program);
  std::set<Name> needed;
  for (const Value& output : outputs_of(program)) {
    needed.insert(output.name);
  }
  std::vector<Stage> stages;
  std::vector<Block> blocks = split_at_loops(program.statements);
  std::ranges::reverse(blocks);
  for (const Block& block : blocks) {
    std::set<Name> free = free_in(block);
    if (const auto* loop = block.front().as<Loop>()) {
      stages.push_back(loop_stage(*loop, types));
    } else {
      Names made;
      for (const auto& [name, type] : types_in({{}, block})) {
        if (needed.contains(name)) {
          made.push_back(name);
        }
      }
      stages.push_back({part_of({free.begin(), free.end()}, block, made, types)});
    }
    needed.merge(free);
  }
  std::ranges::reverse(stages);
  return stages;
}

}  // namespace gpufuzz::accelerate
