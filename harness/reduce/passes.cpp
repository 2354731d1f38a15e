#include "harness/reduce/passes.h"

namespace gpufuzz {

std::span<const Pass> passes() {
  using namespace reductions;
  // Small arrays and a tight cap come first, because they make every later candidate cheaper and
  // likelier to fail. Stress comes last, because it is what keeps the others failing.
  static constexpr auto kPasses = std::to_array<Pass>({
      {"tighten the cap", count_once, tighten_cap, false},
      {"keep only the graph", count_once, keep_only_the_graph, false},
      {"cap extents", count_ceilings, cap_extents, false},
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
      {"share inputs", count_values, share_inputs, false},
      {"lower starts", count_start_changes, lower_start, false},
      {"shrink extents", count_extent_changes, shrink_extent, false},
      {"remove axes", count_axes, remove_axis, false},
      {"simplify types", count_dtype_changes, simplify_dtype, false},
      {"simplify data", count_values, simplify_data, true},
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
  });
  return kPasses;
}

}  // namespace gpufuzz
