#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "generators/passes/passes.h"
#include "program/composites.h"
#include "program/edit.h"
#include "reference/interpreter.h"

namespace gpufuzz {
namespace {

/// Replaces the chosen outermost ops and loops by inputs of the same names.
void replace_by_inputs(Block& block, const std::function<bool(const Statement&)>& chosen,
                       const std::function<std::vector<Data>(const Value&)>& data_for) {
  Block replaced;
  std::set<Name> huge;  // No input can stand for one, so its readers are replaced instead.
  for (const Statement& statement : block) {
    const auto is_gone = [&](const Name& name) { return huge.contains(name); };
    if (statement.is<Input>() || !is_value_statement(statement) ||
        !(chosen(statement) ||
          (!huge.empty() && std::ranges::any_of(names_read(statement), is_gone)))) {
      replaced.push_back(statement);
      continue;
    }
    if (const auto* compute = statement.as<Compute>();
        compute != nullptr && is_huge(compute->type)) {
      huge.insert(compute->name);
      continue;
    }
    const Placement* placement = placement_of(statement);
    for (const Value& value : values_defined(statement)) {
      replaced.push_back({Input{value.name,
                                value.type,
                                data_for(value),
                                {placement != nullptr ? placement->stream : 0}}});
    }
  }
  block = std::move(replaced);
  if (!huge.empty()) {
    remove_dangling(block);
  }
}

/// Whether a statement of the edit's block is one that it covers.
std::function<bool(const Statement&)> covered_by(const Edit& edit) {
  std::set<const Statement*> covered;
  for_covered_values(edit, [&](Statement& statement) { covered.insert(&statement); });
  return [covered = std::move(covered)](const Statement& statement) {
    return covered.contains(&statement);
  };
}

/// Outputs these names at the end, or just before they are dropped.
void output_last(Block& block, const Names& names) {
  for (const Name& name : names) {
    block.insert(std::ranges::find(block, Statement{Drop{name}}), Statement{Output{{name}}});
  }
}

/// A case needs an output, even where the failure is not about values.
void keep_an_output(Block& block) {
  remove_dangling(block);
  const auto last = std::find_if(block.rbegin(), block.rend(), is_value_statement);
  if (last != block.rend() && std::ranges::none_of(block, &Statement::is<Output>)) {
    output_last(block, {values_defined(*last).front().name});
  }
}

/// Calls `change` on the op and the operand that the edit names.
void for_operand(const Edit& edit, const std::function<void(Compute&, Name)>& change) {
  size_t item = 0;
  Compute* found = nullptr;
  Name operand;
  for_each<Compute>(edit.block(), [&](Compute& compute) {
    for (const Name& name : compute.operands) {
      if (edit.covers(item++)) {
        found = &compute;
        operand = name;
      }
    }
  });
  if (found != nullptr) {
    change(*found, operand);
  }
}

/// For each loop, tried from the last to the first: unroll it, or give it fewer passes.
constexpr size_t kLoopChanges = 6;

int64_t fewer_passes(int64_t passes, size_t change) {
  const std::array<int64_t, kLoopChanges> choices{passes, passes - 1, passes / 2, 8, 2, 1};
  return std::clamp<int64_t>(choices[change], std::min<int64_t>(passes, 1), passes);
}

size_t count_outputs(const Program& program) { return outputs_of(program).size(); }

size_t count_operands(const Program& program) {
  size_t count = 0;
  for_each<Compute>(program.statements,
                    [&](const Compute& compute) { count += compute.operands.size(); });
  return count;
}

size_t count_loop_changes(const Program& program) {
  size_t count = 0;
  for_each<Loop>(program.statements, [&](const Loop&) { count += kLoopChanges; });
  return count;
}

void drop_outputs(const Edit& edit) {
  size_t item = 0;
  for_each<Output>(edit.block(), [&](Output& output) {
    std::erase_if(output.names, [&](const Name&) { return edit.covers(item++); });
  });
  remove_dangling(edit.block());
}

void drop_outputs_and_dead(const Edit& edit) {
  drop_outputs(edit);
  remove_dead(edit.block());
}

void delete_values(const Edit& edit) {
  size_t item = 0;
  erase_statements(edit.block(), [&](const Statement& statement) {
    return is_value_statement(statement) && edit.covers(item++);
  });
  keep_an_output(edit.block());
}

void delete_values_and_output_operands(const Edit& edit) {
  const Block before = edit.block();
  delete_values(edit);
  std::set<Name> remaining;
  for (const Statement& statement : edit.block()) {
    for (const Value& value : values_defined(statement)) {
      remaining.insert(value.name);
    }
  }
  std::set<Name> orphans;
  for (const Statement& statement : before) {
    if (is_value_statement(statement) && !remaining.contains(values_defined(statement)[0].name)) {
      const Names read = names_read(statement);
      orphans.insert(read.begin(), read.end());
    }
  }
  std::erase_if(orphans, [&](const Name& name) { return !remaining.contains(name); });
  output_last(edit.block(), {orphans.begin(), orphans.end()});
  remove_dangling(edit.block());
}

size_t count_pairs(const Program& program) {
  constexpr size_t kMostValues = 10;
  const size_t values = count_values(program);
  return values <= kMostValues ? values * values : 0;
}

/// One statement may take a block that another frees, so that neither can go alone.
void delete_pair(const Edit& edit) {
  const size_t values = count_values(edit.program);
  const size_t earlier = edit.first / values;
  const size_t later = edit.first % values;
  if (earlier + 1 < later) {
    delete_values_and_output_operands({edit.program, later, later + 1, edit.backend});
    delete_values({edit.program, earlier, earlier + 1, edit.backend});
  }
}

void replace_by_seeded_inputs(const Edit& edit) {
  std::set<uint64_t> used;
  for_each<Input>(edit.block(), [&](const Input& input) {
    if (const auto* seeded = std::get_if<Seeded>(&input.data[0])) {
      used.insert(seeded->seed);
    }
  });
  size_t next = 0;
  replace_by_inputs(edit.block(), covered_by(edit), [&](const Value& value) {
    while (used.contains(distinct_seed(next))) {
      ++next;
    }
    return std::vector<Data>{default_data(value.type.dtype, distinct_seed(next++))};
  });
}

void replace_by_literal_inputs(const Edit& edit) {
  // A longer list is harder to read than the op that makes it.
  constexpr int64_t kLongestList = 64;
  const auto covered = covered_by(edit);
  const auto chosen = [&](const Statement& statement) {
    return statement.is<Compute>() && covered(statement) &&
           statement.as<Compute>()->type.elements() <= kLongestList;
  };
  if (std::ranges::any_of(edit.block(), chosen)) {
    replace_by_values(edit.block(), edit.backend.accuracy, chosen);
  }
}

void bypass_op(const Edit& edit) {
  for_operand(edit, [&](const Compute& compute, const Name& operand) {
    const Name bypassed = compute.name;
    replace_uses(edit.block(), bypassed, operand);
    erase_statements(edit.block(), [&](const Statement& statement) {
      return statement.is<Compute>() && statement.as<Compute>()->name == bypassed;
    });
    remove_dangling(edit.block());
  });
}

void replace_by_add(const Edit& edit) {
  for_operand(edit, [](Compute& compute, const Name& operand) {
    compute.op = Op::Add;
    compute.operands = {operand, operand};
    compute.attributes = {};
    compute.placement.via.clear();
  });
}

/// For where any op would do whose result has unusual strides.
void replace_by_reverse(const Edit& edit) {
  for_operand(edit, [](Compute& compute, const Name& /*operand*/) {
    if (compute.op != Op::Add && compute.op != Op::Reverse) {
      compute.operands.resize(1);
      compute.op = Op::Reverse;
      compute.attributes = {};
      compute.placement.via.clear();
    }
  });
}

/// A body makes a program longer, so this waits until the other passes have made it short.
size_t count_openings(const Program& program) {
  constexpr size_t kMostValues = 10;
  const size_t values = count_values(program);
  return values <= kMostValues ? values : 0;
}

/// If the body fails too, the fault is not in the runtime's own kernel for the composite.
void open_composite(const Edit& edit) {
  std::set<Name> covered;
  for_covered_values(
      edit, [&](Statement& statement) { covered.insert(values_defined(statement)[0].name); });
  open_composites(edit.block(),
                  [&](const Compute& compute) { return covered.contains(compute.name); });
}

/// Lets the first input of its type stand for each of the others.
void share_inputs(const Edit& edit) {
  std::vector<Value> inputs;
  for_each<Input>(edit.block(), [&](const Input& input) {
    inputs.push_back({input.name, input.type});
  });
  std::optional<Value> chosen;
  for_covered_values(edit, [&](Statement& statement) {
    chosen = statement.is<Input>() ? std::optional(values_defined(statement)[0]) : std::nullopt;
  });
  const auto first = chosen ? std::ranges::find(inputs, chosen->type, &Value::type) : inputs.end();
  if (first != inputs.end() && first->name != chosen->name) {
    replace_uses(edit.block(), chosen->name, first->name);
    delete_values(edit);
  }
}

void shorten_loop(const Edit& edit) {
  // Unrolling makes a program longer, which pays only if most of it can then be deleted.
  constexpr int64_t kLongestUnrolled = 3;
  const size_t change = edit.first % kLoopChanges;
  size_t number = 0;
  Loop* chosen = nullptr;
  for_each<Loop>(edit.block(), [&](Loop& loop) {
    chosen = number++ == edit.first / kLoopChanges ? &loop : chosen;
  });
  chosen->passes = fewer_passes(chosen->passes, change);
  const auto outermost = std::ranges::find_if(
      edit.block(), [&](const Statement& statement) { return statement.as<Loop>() == chosen; });
  if (change == 0 && outermost != edit.block().end() && chosen->passes <= kLongestUnrolled) {
    NameSource names(edit.block());
    unroll_loop(edit.block(), outermost - edit.block().begin(), names);
    remove_dangling(edit.block());
  }
}

}  // namespace

void replace_by_values(Block& block, const Accuracy& accuracy,
                       const std::function<bool(const Statement&)>& chosen) {
  std::vector<Interpreter> data_sets;
  for (size_t i = 0, count = data_set_count({{}, block}); i < count; ++i) {
    data_sets.emplace_back(accuracy, i).run(block);
  }
  replace_by_inputs(block, chosen, [&](const Value& value) {
    std::vector<Data> data;
    for (const Interpreter& values : data_sets) {
      const Bytes bytes = array_to_bytes(*values[value.name]);
      Literal literal;
      for (size_t at = 0; at < bytes.size(); at += size_of(value.type.dtype)) {
        Number number = load_element(&bytes[at], value.type.dtype);
        if (std::isnan(number.real)) {
          // A case's text has one NaN, and a candidate has to run as its file will.
          number.real = std::numeric_limits<double>::quiet_NaN();
        }
        literal.values.push_back(number);
      }
      data.emplace_back(std::move(literal));
    }
    return data;
  });
}

std::span<const ProgramPass> statement_passes() {
  static constexpr auto kPasses = std::to_array<ProgramPass>({
      {"drop outputs and what they need", count_outputs, drop_outputs_and_dead, true},
      {"drop outputs", count_outputs, drop_outputs, true},
      {"output earlier values", count_values, delete_values_and_output_operands, true},
      {"delete statements", count_values, delete_values, true},
      {"shorten loops", count_loop_changes, shorten_loop, false},
      {"replace by inputs", count_values, replace_by_seeded_inputs, true},
      {"bypass ops", count_operands, bypass_op, false},
      {"replace by add", count_operands, replace_by_add, false},
      {"replace by reverse", count_operands, replace_by_reverse, false},
      {"replace by values", count_values, replace_by_literal_inputs, false},
      {"delete pairs", count_pairs, delete_pair, false},
      {"open composites", count_openings, open_composite, false},
      {"share inputs", count_values, share_inputs, false},
  });
  return kPasses;
}

}  // namespace gpufuzz
