#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "program/capabilities.h"

namespace gpufuzz {

/// The items [first, last) of a pass, in a validated program that the pass may edit.
struct Edit {
  Program& program;
  size_t first;
  size_t last;
  const Capabilities& backend;

  Block& block() const { return program.statements; }
  bool covers(size_t item) const { return first <= item && item < last; }
};

/// A way to simplify a program. A pass only proposes: its result may be invalid or unchanged. It
/// must never undo what another pass does.
struct Pass {
  std::string_view name;
  size_t (*count)(const Program&);
  void (*apply)(const Edit&);
  bool chunked;  ///< It takes several items at once; otherwise `last` is `first + 1`.
};

/// In the order in which they run.
std::span<const Pass> passes();

/// Replaces the chosen outermost ops and loops by inputs that hold their values.
void replace_by_values(Block& block, const Accuracy& accuracy,
                       const std::function<bool(const Statement&)>& chosen);

// The table's functions, by the file that holds them.
namespace reductions {

// statement_passes.cpp
size_t count_outputs(const Program& program);
size_t count_values(const Program& program);
size_t count_operands(const Program& program);
size_t count_loop_changes(const Program& program);
size_t count_pairs(const Program& program);
void drop_outputs(const Edit& edit);
void drop_outputs_and_dead(const Edit& edit);
void delete_values(const Edit& edit);
void delete_values_and_output_operands(const Edit& edit);
void delete_pair(const Edit& edit);
void replace_by_seeded_inputs(const Edit& edit);
void replace_by_literal_inputs(const Edit& edit);
void bypass_op(const Edit& edit);
void replace_by_add(const Edit& edit);
void keep_only_the_graph(const Edit& edit);
void replace_by_reverse(const Edit& edit);
void share_inputs(const Edit& edit);
void shorten_loop(const Edit& edit);

// data_passes.cpp
size_t count_ceilings(const Program& program);
size_t count_extent_changes(const Program& program);
size_t count_axes(const Program& program);
size_t count_dtype_changes(const Program& program);
size_t count_start_changes(const Program& program);
void lower_start(const Edit& edit);
void cap_extents(const Edit& edit);
void shrink_extent(const Edit& edit);
void remove_axis(const Edit& edit);
void simplify_dtype(const Edit& edit);
void simplify_data(const Edit& edit);

// stress_passes.cpp
size_t count_once(const Program& program);
size_t count_stress(const Program& program);
size_t count_calls(const Program& program);
size_t count_hints(const Program& program);
size_t count_features(const Program& program);
void tighten_cap(const Edit& edit);
void remove_features(const Edit& edit);
void delete_stress(const Edit& edit);
void remove_hints(const Edit& edit);
void use_usual_calls(const Edit& edit);
void remove_one_hint(const Edit& edit);
void use_first_stream(const Edit& edit);
void renumber_streams(const Edit& edit);
void aim_at_next_launch(const Edit& edit);
void merge_stalls(const Edit& edit);
void delay_stall(const Edit& edit);
void lengthen_stalls(const Edit& edit);

/// The n-th of the seeds whose usual data start with different numbers. Inputs that start alike
/// would hide that one was overwritten by the other, once they are down to one element.
uint64_t distinct_seed(size_t n);

/// Calls `change` on the value statements that the edit covers, counting nested ones too.
void for_covered_values(const Edit& edit, const std::function<void(Statement&)>& change);

}  // namespace reductions
}  // namespace gpufuzz
