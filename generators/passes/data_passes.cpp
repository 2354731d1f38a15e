#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "generators/passes/passes.h"
#include "program/case_limits.h"
#include "program/data.h"
#include "program/edit.h"

namespace gpufuzz {
namespace {

/// Failure is not monotone in size: 1025 can fail where 2048 passes, so the sizes next to a
/// kernel's edges are tried first. Items are tried from the last to the first, so the boldest
/// change stands last in each list.
constexpr auto kEdgeExtents = std::to_array<int64_t>(
    {(int64_t{1} << 32) + 1, (int64_t{1} << 31) + 1, 65537, 1025, 1024, 257, 256, 33, 32, 3, 2, 1});

/// After the edges come half of the extent, and then steps of ever smaller powers of two. Together
/// these find the least size that fails in one sweep.
constexpr size_t kSteps = std::bit_width(static_cast<uint64_t>(limits::kArrayElements)) - 1;
constexpr size_t kSmallerExtents = kSteps + 1 + kEdgeExtents.size();

int64_t smaller_extent(int64_t extent, size_t item) {
  if (item >= kSteps) {
    return item == kSteps ? extent / 2 : kEdgeExtents[item - kSteps - 1];
  }
  const int64_t step = int64_t{1} << item;
  // A failure that has come to rest on an edge probably needs it, which a step of 1 shows.
  const bool is_needless = step > 1 && std::ranges::count(kEdgeExtents, extent) > 0;
  // A huge array is not worth shrinking to the element.
  return is_needless || step > extent / 2 || extent > limits::kArrayElements ? extent
                                                                             : extent - step;
}

/// The types that a reader expects. A float may need to stay one.
constexpr std::array kSimplestDTypes{DType::F32, DType::I32};

/// A run-time start from 0 to 3 leaves room for the arrays to shrink.
constexpr size_t kSmallStarts = 4;

Names starts_in(const Block& block) {
  Names starts;
  for_each<Compute>(block, [&](const Compute& compute) {
    if (compute.op == Op::SliceAt || compute.op == Op::UpdateAt) {
      starts.push_back(compute.operands.back());
    }
  });
  return starts;
}

Number converted(Number number, DType from, DType to) {
  const double value = number.as_double(from);
  if (is_float(to) && !std::isfinite(value)) {
    return number;
  }
  const bool fits = is_float(to) ? std::abs(value) <= FloatFormat(to).max
                                 : (value >= static_cast<double>(lowest_of(to)) &&
                                    value <= static_cast<double>(highest_of(to)));
  return Number::of(to, fits && std::abs(value) < 1e9 ? value : 1);
}

void change_input_type(Input& input, DType to) {
  const DType from = std::exchange(input.type.dtype, to);
  for (Data& data : input.data) {
    if (auto* literal = std::get_if<Literal>(&data)) {
      for (Number& value : literal->values) {
        value = converted(value, from, to);
      }
    } else {
      auto& seeded = std::get<Seeded>(data);
      seeded = is_float(to) ? Seeded{seeded.seed, converted(seeded.low, from, to),
                                     converted(seeded.high, from, to), seeded.step}
                            : default_data(to, seeded.seed);
    }
  }
}

void reverse_literals(Block& block) {
  for_each<Input>(block, [](Input& input) {
    for (Data& data : input.data) {
      if (auto* literal = std::get_if<Literal>(&data)) {
        std::ranges::reverse(literal->values);
      }
    }
  });
}

/// A smaller array keeps its first values. If values are written out, the one that matters may be
/// among the last, so each change is tried a second time, keeping those.
size_t count_extent_changes(const Program& program) {
  bool has_literals = false;
  for_each<Input>(program.statements, [&](const Input& input) {
    has_literals |= !input.type.shape.empty() && std::holds_alternative<Literal>(input.data[0]);
  });
  return extents_in(program.statements).size() * kSmallerExtents * (has_literals ? 2 : 1);
}

void shrink_extent(const Edit& edit) {
  const std::vector<int64_t> extents = extents_in(edit.block());
  const bool keeps_last = edit.first / kSmallerExtents >= extents.size();
  const int64_t from = extents[edit.first / kSmallerExtents % extents.size()];
  const int64_t smaller = smaller_extent(from, edit.first % kSmallerExtents);
  // An empty array is a special case of its own, so one element counts as simpler than none.
  const int64_t to = from == 0 ? 1 : std::clamp<int64_t>(smaller, 1, from);
  if (keeps_last) {
    reverse_literals(edit.block());
  }
  resize_extents(edit.block(), [&](int64_t extent) { return extent == from ? to : extent; });
  if (keeps_last) {
    reverse_literals(edit.block());
  }
}

/// An axis that is cut near its ends, as by x[1:-2] and x[2:-1], has extents and bounds that differ
/// by a few. Changing one of them alone makes the program invalid, or another program.
constexpr std::array<int64_t, 6> kShortAxes{65, 33, 16, 8, 4, 3};

size_t count_middle_cuts(const Program& program) {
  return extents_in(program.statements).size() * kShortAxes.size();
}

/// Takes a stretch out of the middle of an axis, so all that is near its end moves with the end.
void cut_middle(const Edit& edit) {
  const int64_t from = extents_in(edit.block())[edit.first / kShortAxes.size()];
  const int64_t to = kShortAxes[edit.first % kShortAxes.size()];
  if (to < from) {
    const int64_t least_moved = std::max(from - to + 1, from / 2 + 1);
    move_positions(edit.block(),
                   [&](int64_t at) { return at >= least_moved ? at - (from - to) : at; });
  }
}

/// The lengths that the longest axis is scaled down to.
constexpr std::array<int64_t, 4> kScaledAxes{1025, 129, 33, 9};

size_t count_scalings(const Program& program) {
  return extents_in(program.statements).empty() ? 0 : kScaledAxes.size();
}

/// Divides every long extent and every far position by one factor, the run-time starts too. Slices
/// then overlap as they did, which no change of a single number preserves.
void scale_down(const Edit& edit) {
  constexpr int64_t kLeastFactor = 2;
  constexpr int64_t kNear = 3;
  const int64_t from = extents_in(edit.block()).front();
  const int64_t to = kScaledAxes[edit.first];
  if (from < kLeastFactor * to) {
    return;
  }
  const auto scaled = [&](int64_t at) {
    const double exact =
        static_cast<double>(at) / static_cast<double>(from) * static_cast<double>(to);
    return at <= kNear ? at : std::max<int64_t>(std::llround(exact), 1);
  };
  const Names starts = starts_in(edit.block());
  for_each<Input>(edit.block(), [&](Input& input) {
    if (std::ranges::count(starts, input.name) == 0) {
      return;
    }
    for (Data& data : input.data) {
      Bytes bytes;
      append_data(data, input.type, bytes);
      data = Literal{{{.integer = scaled(load_element(bytes.data(), input.type.dtype).integer)}}};
    }
  });
  move_positions(edit.block(), scaled);
}

size_t count_axes(const Program& /*program*/) { return limits::kRank; }

void remove_axis(const Edit& edit) {
  const auto axis = static_cast<int64_t>(edit.first);
  const auto remove_from = [&](Shape& shape) {
    const bool removable = std::ssize(shape) > std::max<int64_t>(axis, 1) && shape[axis] == 1;
    if (removable) {
      shape.erase(shape.begin() + axis);
    }
    return removable;
  };
  bool removed = false;
  for_each<Input>(edit.block(), [&](Input& input) { removed |= remove_from(input.type.shape); });
  for_each<Compute>(edit.block(),
                    [&](Compute& compute) { removed |= remove_from(compute.attributes.shape); });
  for_each<Compute>(edit.block(), [&](Compute& compute) {
    compute.attributes.axis -= removed && compute.attributes.axis > axis ? 1 : 0;
  });
}

size_t count_dtype_changes(const Program& /*program*/) {
  return kElementTypes.size() * kSimplestDTypes.size();
}

void simplify_dtype(const Edit& edit) {
  const DType from = kElementTypes[edit.first / kSimplestDTypes.size()].dtype;
  const DType to = kSimplestDTypes[edit.first % kSimplestDTypes.size()];
  if (from != to && (is_float(from) || !is_float(to))) {
    change_type(edit.block(), from, to, {});
  }
}

size_t count_start_changes(const Program& program) {
  return starts_in(program.statements).size() * kSmallStarts;
}

void lower_start(const Edit& edit) {
  const Name name = starts_in(edit.block())[edit.first / kSmallStarts];
  const auto start = static_cast<int64_t>(kSmallStarts - 1 - edit.first % kSmallStarts);
  for_each<Input>(edit.block(), [&](Input& input) {
    const auto* literal = std::get_if<Literal>(input.data.data());
    if (input.name == name &&
        (literal == nullptr || std::abs(literal->values[0].integer) > start)) {
      input.data = {Literal{{{.integer = start}}}};
    }
  });
}

void simplify_data(const Edit& edit) {
  const Names starts = starts_in(edit.block());
  size_t item = edit.first;
  for_covered_values(edit, [&](Statement& statement) {
    if (auto* input = statement.as<Input>();
        input != nullptr && std::ranges::count(starts, input->name) == 0) {
      input->data = {default_data(input->type.dtype, distinct_seed(item))};
    }
    ++item;
  });
}

}  // namespace

void change_type(Block& block, DType from, DType to, const std::set<Name>& spared) {
  for_each<Input>(block, [&](Input& input) {
    if (input.type.dtype == from && !spared.contains(input.name)) {
      change_input_type(input, to);
    }
  });
  for_each<Compute>(block, [&](Compute& compute) {
    Attributes& attributes = compute.attributes;
    const bool has_type = signature_of(compute.op).arity == 0 || compute.op == Op::Cast;
    if (has_type && attributes.dtype == from && !spared.contains(compute.name)) {
      attributes.dtype = to;
      attributes.value = compute.op == Op::Fill ? converted(attributes.value, from, to) : Number{};
    }
  });
}

std::span<const ProgramPass> data_passes() {
  static constexpr auto kPasses = std::to_array<ProgramPass>({
      {"simplify types", count_dtype_changes, simplify_dtype, false},
      {"scale down", count_scalings, scale_down, false},
      {"lower starts", count_start_changes, lower_start, false},
      {"shrink extents", count_extent_changes, shrink_extent, false},
      {"cut the middle", count_middle_cuts, cut_middle, false},
      {"remove axes", count_axes, remove_axis, false},
      {"simplify data", count_values, simplify_data, true},
  });
  return kPasses;
}

}  // namespace gpufuzz
