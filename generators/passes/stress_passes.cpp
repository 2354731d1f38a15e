#include <algorithm>
#include <map>
#include <utility>

#include "generators/passes/boosts.h"
#include "generators/passes/features.h"
#include "generators/passes/passes.h"
#include "program/edit.h"

namespace gpufuzz {
namespace {

size_t count_stress(const Program& program) {
  size_t count = 0;
  for_each_statement(program.statements,
                     [&](const Statement& s) { count += is_stress(s) ? 1 : 0; });
  return count;
}

size_t count_features(const Program& /*program*/) { return all_of<Feature>().size(); }

void remove_features(const Edit& edit) {
  const Feature feature = all_of<Feature>().rbegin()[edit.first];
  if (features_of(edit.program, edit.backend.lazy).has(feature)) {
    edit.program = without(std::move(edit.program), Features{feature});
  }
}

void delete_stress(const Edit& edit) {
  size_t item = 0;
  erase_statements(edit.block(), [&](const Statement& statement) {
    return is_stress(statement) && edit.covers(item++);
  });
}

void aim_at_next_launch(const Edit& edit) {
  size_t item = 0;
  for_each_statement(edit.block(), [&](Statement& statement) {
    if (!is_stress(statement) || !edit.covers(item++)) {
      return;
    }
    // One step at a time, since deleting a statement has often moved the target by just that.
    if (auto* stall = statement.as<Stall>()) {
      stall->launch -= stall->launch > 0 ? 1 : 0;
    } else if (auto* failure = statement.as<FailAlloc>()) {
      failure->skip -= failure->skip > 0 ? 1 : 0;
    }
  });
}

/// Several stalls that each help a race a little often stand for one that would decide it.
void merge_stalls(const Edit& edit) {
  Block& block = edit.block();
  const auto first = std::ranges::find_if(block, &Statement::is<Stall>);
  if (std::ranges::count_if(block, &Statement::is<Stall>) < 2) {
    return;
  }
  const Stall merged{first->as<Stall>()->length};
  std::erase_if(block, std::mem_fn(&Statement::is<Stall>));
  size_t item = 0;
  block.insert(std::ranges::find_if(block,
                                    [&](const Statement& each) {
                                      return is_value_statement(each) && edit.covers(item++);
                                    }),
               {merged});
}

/// A stall that stands too early may work only through the launches that poison adds.
void delay_stall(const Edit& edit) {
  size_t item = 0;
  const Statement* chosen = nullptr;
  for_each_statement(edit.block(), [&](const Statement& statement) {
    chosen =
        is_stress(statement) && edit.covers(item++) && statement.is<Stall>() ? &statement : chosen;
  });
  Block& block = edit.block();
  const auto stall =
      std::ranges::find_if(block, [&](const Statement& each) { return &each == chosen; });
  const auto held = std::find_if_not(stall, block.end(), is_stress);
  const auto next = held == block.end() ? held : std::find_if_not(held + 1, block.end(), is_stress);
  if (next != block.end() && std::exchange(edit.program.settings.poison, std::nullopt)) {
    std::rotate(stall, stall + 1, next);
  }
}

void lengthen_stalls(const Edit& edit) { make_stalls_long(edit.block()); }

void remove_hints(const Edit& edit) {
  for_covered_values(edit, [](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->hints = {};
    }
  });
}

size_t count_hints(const Program& program) { return count_values(program) * all_of<Hint>().size(); }

void remove_one_hint(const Edit& edit) {
  const std::vector<Hint> hints = all_of<Hint>();
  const size_t value = edit.first / hints.size();
  for_covered_values({edit.program, value, value + 1, edit.backend}, [&](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->hints.erase(hints[edit.first % hints.size()]);
    }
  });
}

size_t count_calls(const Program& program) { return statement_count({.program = program}); }

void use_usual_calls(const Edit& edit) {
  size_t item = 0;
  for_each_statement(edit.block(), [&](Statement& statement) {
    if (std::string* via = via_of(statement); edit.covers(item++) && via != nullptr) {
      via->clear();
    }
  });
}

void use_first_stream(const Edit& edit) {
  for_covered_values(edit, [](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->stream = 0;
    }
  });
}

void renumber_streams(const Edit& edit) {
  std::map<int, int> numbers;
  for_each_statement(edit.block(), [&](Statement& statement) {
    if (Placement* placement = placement_of(statement)) {
      placement->stream = numbers.emplace(placement->stream, numbers.size()).first->second;
    }
  });
}

/// These may only be standing in for a collection and a write to the freed block. Spelling those
/// out leaves one bug with one set of features, and can work in a small case after failing in a
/// large.
constexpr std::array kIndirectStress{Feature::Poison, Feature::Evict, Feature::TinyNursery,
                                     Feature::LazyGc};
constexpr size_t kMostPlainForms = 4;

size_t count_plain_forms(const Program& /*program*/) {
  return kIndirectStress.size() * kMostPlainForms;
}

void spell_out_stress(const Edit& edit) {
  const Features present = features_of(edit.program, edit.backend.lazy);
  const Features kept = present - Features{kIndirectStress[edit.first / kMostPlainForms]};
  if (kept == present || !kept.has(Feature::Release)) {
    return;
  }
  const std::vector<Program> forms = plain_boosts(edit.program, edit.backend);
  if (const size_t form = edit.first % kMostPlainForms; form < forms.size()) {
    edit.program = without(forms[form], Features::all() - kept - Features{Feature::Discards});
  }
}

}  // namespace

std::span<const ProgramPass> stress_passes() {
  static constexpr auto kPasses = std::to_array<ProgramPass>({
      {"remove kinds of stress", count_features, remove_features, false},
      {"remove hints", count_values, remove_hints, true},
      {"remove single hints", count_hints, remove_one_hint, false},
      {"use the usual calls", count_calls, use_usual_calls, true},
      {"merge stalls", count_values, merge_stalls, false},
      {"delete stress", count_stress, delete_stress, true},
      {"aim stress", count_stress, aim_at_next_launch, true},
      {"trade poison for a later stall", count_stress, delay_stall, false},
      {"lengthen stalls", count_once, lengthen_stalls, false},
      {"use one stream", count_values, use_first_stream, true},
      {"renumber streams", count_once, renumber_streams, false},
      {"spell out the stress", count_plain_forms, spell_out_stress, false},
  });
  return kPasses;
}

}  // namespace gpufuzz
