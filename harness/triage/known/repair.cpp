#include "harness/triage/known/repair.h"

#include <algorithm>
#include <unordered_map>

#include "generators/passes/passes.h"
#include "program/edit.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

std::set<const Statement*> matching(const Program& program, const Pattern& pattern) {
  std::set<const Statement*> statements;
  for (const Site& site : sites_of(program)) {
    if (pattern.matches(site)) {
      statements.insert(site.statement);
    }
  }
  return statements;
}

/// Puts each op on the stream of its first operand.
void follow_operands(Block& block) {
  std::unordered_map<Name, int> streams;
  for_each_statement(block, [&](Statement& statement) {
    if (const auto* loop = statement.as<Loop>()) {
      for (const Carried& carried : loop->carried) {
        streams[carried.parameter] = streams[carried.result] = streams[carried.initial];
      }
    } else if (const auto* input = statement.as<Input>()) {
      streams[input->name] = input->placement.stream;
    } else if (auto* compute = statement.as<Compute>()) {
      int& stream = compute->placement.stream;
      stream = compute->operands.empty() ? stream : streams[compute->operands[0]];
      streams[compute->name] = stream;
    }
  });
}

/// Makes the statements that match run as usual, in the respects that the pattern names.
void run_as_usual(Program& program, const Pattern& pattern) {
  const std::set<const Statement*> chosen = matching(program, pattern);
  Hints demanded;
  for (const Hint hint : all_of<Hint>()) {
    if (pattern.demands(name_of(hint), "yes")) {
      demanded.insert(hint);
    }
  }
  for_each_statement(program.statements, [&](Statement& statement) {
    if (!chosen.contains(&statement)) {
      return;
    }
    if (Placement* placement = placement_of(statement)) {
      placement->hints = placement->hints - demanded;
    }
    if (std::string* via = via_of(statement); via != nullptr && pattern.find("via") != nullptr) {
      via->clear();
    }
  });
  if (pattern.demands("cross-stream", "yes") && !matching(program, pattern).empty()) {
    follow_operands(program.statements);
  }
}

void remove_statements(Program& program, const Pattern& pattern, const Accuracy& accuracy) {
  const auto computes = [](const Statement* it) { return it->is<Compute>() || it->is<Loop>(); };
  // A value may lie on another stream than the loop that it replaces, so its readers may now match.
  while (true) {
    run_as_usual(program, pattern);
    const auto left = matching(program, pattern);
    if (std::ranges::none_of(left, computes)) {
      break;
    }
    replace_by_values(program.statements, accuracy, [&](const Statement& statement) {
      bool chosen = left.contains(&statement);
      if (const auto* loop = statement.as<Loop>()) {
        for_each_statement(loop->body,
                           [&](const Statement& inner) { chosen |= left.contains(&inner); });
      }
      return chosen;
    });
    validate(program);
  }
  // No value can stand in for an input, so one that matches goes, with all that reads it.
  if (const auto inputs = matching(program, pattern); !inputs.empty()) {
    erase_statements(program.statements,
                     [&](const Statement& each) { return inputs.contains(&each); });
    remove_dangling(program.statements);
  }
}

void remove_evictions(Block& block, bool spares_unread) {
  std::set<const Statement*> spared;
  std::set<Name> read_later;
  for (auto statement = block.rbegin(); spares_unread && statement != block.rend(); ++statement) {
    if (const auto* evict = statement->as<Evict>();
        evict != nullptr && !read_later.contains(evict->name)) {
      spared.insert(&*statement);
    }
    const Names read = names_read(*statement);
    read_later.insert(read.begin(), read.end());
  }
  erase_statements(block,
                   [&](const Statement& it) { return it.is<Evict>() && !spared.contains(&it); });
}

}  // namespace

std::vector<Part> parts_of(const Signature& signature) {
  std::vector<Part> parts;
  const auto& patterns = signature.statements;
  for (auto pattern = patterns.begin(); pattern != patterns.end(); ++pattern) {
    if (std::find(patterns.begin(), pattern, *pattern) == pattern) {
      parts.emplace_back(*pattern);
    }
  }
  if (signature.evicts) {
    parts.emplace_back(Eviction());
  }
  const Features stress = signature.stress - kAmplifiers;
  for (const Feature feature :
       (parts.empty() && stress.empty() ? signature.stress : stress).values()) {
    parts.emplace_back(feature);
  }
  return parts;
}

std::optional<Program> repaired(Program program, const Part& part, const Capabilities& backend) {
  const auto remove_eviction = [&](Eviction eviction) {
    remove_evictions(program.statements, eviction.spares_unread);
    if (auto& cap = program.settings.cap) {
      cap = std::max(*cap, roomy_cap(program, backend.memory));
    }
  };
  const auto remove_feature = [&](Feature feature) {
    // These stand for each other in has_signature().
    const Feature other_way = feature == Feature::Streams   ? Feature::Captured
                              : feature == Feature::Release ? Feature::TinyNursery
                                                            : feature;
    program = without(std::move(program), {feature, other_way});
    // A loop lets go of its values after each pass, whether or not it says so.
    if (feature == Feature::Release &&
        std::ranges::any_of(program.statements, &Statement::is<Loop>)) {
      replace_by_values(program.statements, backend.accuracy, &Statement::is<Loop>);
    }
  };
  const auto remove_pattern = [&](const Pattern& pattern) {
    remove_statements(program, pattern, backend.accuracy);
  };
  try {
    std::visit(Overloaded{remove_eviction, remove_feature, remove_pattern}, part);
    validate(program);
  } catch (const InvalidProgram&) {
    return std::nullopt;
  }
  return program;
}

Program without_foreign_stress(Program program, const Signature& signature) {
  const Features own = signature.features();
  // Streams only keep more memory in use, which brings a known shortage about sooner.
  if (signature.symptom.kind == Kind::Oom && !(own - kAmplifiers).empty()) {
    return program;
  }
  if (signature.is_specific() || !(own & kOfStatements).empty()) {
    return program;
  }
  const bool is_vague = signature.statements.empty() && (own - kAmplifiers).empty();
  const Features foreign = is_vague ? Features::all() - Features{Feature::Discards, Feature::Poison}
                                    : Features{Feature::Streams};
  return without(std::move(program), foreign - own);
}

}  // namespace gpufuzz
