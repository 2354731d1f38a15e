#include <algorithm>
#include <numeric>
#include <utility>

#include "generators/builder.h"
#include "generators/ingredients.h"
#include "generators/partners.h"
#include "program/composites.h"

namespace gpufuzz {
namespace {

/// The operands and attributes of one op, drawn around its main operand.
class Proposal {
 public:
  Proposal(Builder& builder, Op op, const Name& first)
      : builder_(builder), random_(builder.random), op_(op), type_(builder.type_of(first)) {
    operands_.assign(signature_of(op).arity > 0 ? 1 : 0, first);
  }

  std::optional<Name> attempt() {
    if (is_composite(op_)) {
      return attempt_composite();
    }
    if (!draw_attributes() || !draw_operands()) {
      return std::nullopt;
    }
    return builder_.attempt(op_, std::move(operands_), std::move(attributes_));
  }

 private:
  std::optional<Name> attempt_composite() {
    const Suggestion suggestion = composite_of(op_).calling.suggest(random_, type_);
    Names operands;
    for (const auto& [type, data] : suggestion.operands) {
      if (!builder_.options.backend.dtypes.has(type.dtype) ||
          type.elements() > builder_.palette.largest) {
        return std::nullopt;
      }
      const bool is_at_hand = operands.empty() && type == type_ && (!data || random_.chance(0.3));
      operands.push_back(is_at_hand ? operands_[0]
                         : data     ? builder_.add_input(type, rounded(*data, type.dtype))
                         : is_elementwise(op_) && !operands.empty() ? draw_partner(builder_, type)
                                                                    : builder_.operand_of(type));
    }
    return builder_.attempt(op_, std::move(operands), suggestion.attributes);
  }

  static Seeded rounded(Seeded data, DType dtype) {
    for (Number* end : {&data.low, &data.high}) {
      *end = Number::of(dtype, end->as_double(dtype));
    }
    return data;
  }

  int64_t extent() const { return type_.shape[attributes_.axis]; }

  /// How long the axis can get before the array is too large.
  int64_t room() const {
    const int64_t largest = std::min(builder_.palette.largest, 2 * type_.elements() + 1100);
    return largest / static_cast<int64_t>(nominal_count(with_extent(1).shape));
  }

  int64_t draw_part() const { return random_.between(std::min<int64_t>(extent(), 1), extent()); }

  Type with_extent(int64_t extent) const {
    Type type = type_;
    type.shape[attributes_.axis] = extent;
    return type;
  }

  bool draw_attributes() {
    const EnumSet<Key> keys = signature_of(op_).keys;
    if (keys.has(Key::Axis)) {
      if (type_.rank() == 0) {
        return false;
      }
      attributes_.axis = random_.between(0, type_.rank() - 1);
    }
    if (keys.has(Key::With) && random_.chance(0.3)) {
      attributes_.with = random_.chance(0.5) ? Combiner::Min : Combiner::Max;
    }
    if (keys.has(Key::To)) {
      const DTypes allowed = (builder_.palette.differentiable ? kFloats : kEveryDType) &
                             (kBasicDTypes | builder_.options.backend.dtypes);
      attributes_.dtype = random_.pick((allowed - DTypes{type_.dtype}).values());
    }
    if (keys.has(Key::Size)) {
      attributes_.size = draw_part();
    }
    if (keys.has(Key::Stop)) {
      attributes_.start = random_.chance(0.4) ? 0 : random_.between(0, (extent() + 1) / 2);
      attributes_.stop =
          random_.chance(0.4) ? extent() : random_.between(attributes_.start, extent());
      attributes_.step = random_.pick(std::array{1, 1, 1, 2, 3});
    }
    if (keys.has(Key::Padding)) {
      attributes_.before = random_.between(0, 3);
      attributes_.after = random_.between(0, 3);
    }
    if (keys.has(Key::Weights)) {
      attributes_.weights.resize(random_.pick(std::array{1, 3, 3, 3, 5, 9}));
      std::ranges::generate(attributes_.weights, [&] { return random_.between(-3, 3); });
      attributes_.edge = random_.pick(std::array{Edge::Zero, Edge::Clamp, Edge::Wrap});
    }
    draw_layout();
    return true;
  }

  void draw_layout() {
    if (operands_.empty()) {
      attributes_.dtype = type_.dtype;
      attributes_.shape = type_.shape;
      const double value =
          type_.dtype == DType::Bool ? 1 : static_cast<double>(random_.between(1, 9));
      attributes_.value = op_ == Op::Fill ? Number::of(type_.dtype, value) : Number{};
    } else if (op_ == Op::Reshape) {
      attributes_.shape = sample(shapes_with(type_.elements()), random_, builder_.options);
    } else if (op_ == Op::Transpose) {
      attributes_.axes.resize(type_.shape.size());
      for (int64_t i = 0; i < type_.rank(); ++i) {
        attributes_.axes[i] = i;
        std::swap(attributes_.axes[i], attributes_.axes[random_.between(0, i)]);
      }
    } else if (op_ == Op::Broadcast) {
      const int64_t axis = random_.between(0, type_.rank());
      const int64_t wanted = builder_.options.elements.value_or(4200);
      attributes_.shape = type_.shape;
      attributes_.shape.insert(
          attributes_.shape.begin() + axis,
          builder_.draw_extent(wanted / static_cast<int64_t>(nominal_count(type_.shape))));
      for (int64_t i = 0; i < type_.rank(); ++i) {
        attributes_.axes.push_back(i < axis ? i : i + 1);
      }
    }
  }

  bool draw_operands() {
    const DTypes index_dtypes = kIndexTypes & builder_.options.backend.dtypes;
    switch (op_) {
      case Op::Select:
        return draw_condition();
      case Op::Concat:
        operands_.push_back(builder_.operand_of(
            with_extent(random_.chance(0.6) ? extent() : builder_.draw_extent(room() / 2))));
        return true;
      case Op::Gather:
      case Op::ScatterAdd:
        return !index_dtypes.empty() && draw_indices(random_.pick(index_dtypes.values()));
      case Op::FoldSegments:
      case Op::ScanSegments:
        return !index_dtypes.empty() && draw_segments(random_.pick(index_dtypes.values()));
      case Op::Matmul:
        return draw_right_matrix();
      case Op::Update:
        return draw_update();
      case Op::UpdateAt:
        operands_.push_back(draw_source(draw_part()));
        [[fallthrough]];
      case Op::SliceAt:
        return !index_dtypes.empty() && draw_start(random_.pick(index_dtypes.values()));
      case Op::Fft:
        return true;
      default:
        if (signature_of(op_).arity == 2) {
          operands_.push_back(draw_partner(builder_, type_));
        }
        return true;
    }
  }

  bool draw_condition() {
    if (!builder_.options.backend.dtypes.has(DType::Bool)) {
      return false;
    }
    operands_.push_back(draw_partner(builder_, type_));
    const Op relation = random_.pick(std::array{Op::Lt, Op::Le, Op::Gt, Op::Ge});
    const auto compared =
        random_.chance(0.5) ? builder_.attempt(relation, operands_) : std::nullopt;
    operands_.insert(operands_.begin(),
                     compared ? *compared : builder_.operand_of({DType::Bool, type_.shape}));
    return true;
  }

  /// What to write into the first operand: often a part of that very array.
  Name draw_source(int64_t count) {
    const int64_t start = random_.between(0, extent() - count);
    const auto part =
        random_.chance(0.4)
            ? builder_.attempt(Op::Slice, {operands_[0]},
                               {.axis = attributes_.axis, .start = start, .stop = start + count})
            : std::nullopt;
    return part ? *part : builder_.operand_of(with_extent(count));
  }

  bool draw_update() {
    attributes_.step = random_.pick(std::array{1, 1, 1, 2, 3});
    const int64_t count = (draw_part() + attributes_.step - 1) / attributes_.step;
    attributes_.start =
        random_.between(0, std::min(extent(), extent() - 1 - (count - 1) * attributes_.step));
    operands_.push_back(draw_source(count));
    return true;
  }

  /// About half of the starts have to be clamped.
  bool draw_start(DType dtype) {
    const int64_t lowest = random_.chance(0.3) ? -extent() - 2 : 0;
    const Seeded data{random_.below(100'000), {.integer = lowest}, {.integer = extent() + 1}};
    operands_.push_back(builder_.add_input({dtype, {}}, data));
    return true;
  }

  bool draw_indices(DType dtype) {
    const int64_t count = extent() == 0         ? 0
                          : random_.chance(0.5) ? extent()
                                                : builder_.draw_extent(room());
    const Seeded data{random_.below(100'000), {}, {.integer = std::max<int64_t>(extent() - 1, 0)}};
    operands_.push_back(builder_.add_input({dtype, {count}}, data));
    if (op_ == Op::ScatterAdd) {
      operands_.push_back(builder_.operand_of(with_extent(count)));
    }
    return true;
  }

  bool draw_segments(DType dtype) {
    std::vector<int64_t> ends(random_.between(1, random_.chance(0.9) ? 6 : 40), extent());
    std::generate(ends.begin() + 1, ends.end(), [&] { return random_.between(0, extent()); });
    std::ranges::sort(ends);
    std::adjacent_difference(ends.begin(), ends.end(), ends.begin());
    Literal lengths;
    for (const int64_t length : ends) {
      lengths.values.push_back({.integer = length});
    }
    operands_.push_back(builder_.add_input({dtype, {std::ssize(ends)}}, std::move(lengths)));
    return true;
  }

  bool draw_right_matrix() {
    if (type_.rank() != 2 && type_.rank() != 3) {
      return false;
    }
    // The reference's work is the left operand's size times the number of columns.
    const int64_t columns =
        builder_.draw_extent(40'000 / std::max<int64_t>(type_.elements(), 1000));
    Type right = type_;
    right.shape[type_.rank() - 2] = type_.shape.back();
    right.shape.back() = columns;
    if (nominal_count(right.shape) > static_cast<double>(builder_.palette.largest)) {
      return false;
    }
    operands_.push_back(builder_.operand_of(right));
    return true;
  }

  Builder& builder_;
  Random& random_;
  Op op_;
  Type type_;
  Names operands_;
  Attributes attributes_;
};

/// A chain of ops from `start` back to its type.
std::optional<Name> grow_chain(Builder& builder, const Name& start, int64_t length) {
  const std::vector<Op> ops = (builder.palette.ops - Ops{Op::Fill, Op::Iota}).values();
  const Type type = builder.type_of(start);
  Name last = start;
  for (int tries = 0; length > 0 && tries < 12; ++tries) {
    builder.transaction([&] {
      const auto next = grow(builder, builder.random.pick(ops), last);
      if (!next || builder.type_of(*next) != type) {
        return false;
      }
      last = *next;
      --length;
      return true;
    });
  }
  return last == start ? std::nullopt : std::optional(last);
}

void grow_loop(Builder& builder, const Name& first) {
  Random& random = builder.random;
  Names initial{first};
  if (random.chance(0.4)) {
    initial.push_back(*builder.pick([](const Type&) { return true; }));
  }
  builder.attempt_loop(initial, random.between(0, 5), [&](const Names& parameters) {
    std::optional<Names> next = parameters;
    for (Name& name : *next) {
      const auto end = grow_chain(builder, name, random.between(1, 3));
      if (!end) {
        return std::optional<Names>();
      }
      name = *end;
    }
    if (builder.type_of(next->front()) == builder.type_of(next->back()) && random.chance(0.5)) {
      std::swap(next->front(), next->back());
    }
    return next;
  });
}

}  // namespace

std::optional<Name> grow(Builder& builder, Op op, const Name& first) {
  std::optional<Name> result;
  if (builder.can_use(op, builder.type_of(first).dtype)) {
    builder.transaction(
        [&] { return (result = Proposal(builder, op, first).attempt()).has_value(); });
  }
  return result;
}

void grow_to(Builder& builder, int64_t size) {
  // One op adds at most five statements: itself, and four for its operands.
  constexpr int64_t kRoomForOp = 5;
  constexpr int64_t kRoomForLoop = 1 + 6 * kRoomForOp;
  Random& random = builder.random;
  const std::vector<Op> ops = builder.palette.ops.values();
  const auto elements = builder.options.elements;
  const double loop_share = random.chance(0.3) ? 0.1 : 0;
  for (int64_t now = builder.size(), refusals = 0; now < size;) {
    const Op op = random.pick(ops);
    const auto first = builder.pick([&](const Type& type) {
      return builder.can_use(op, type.dtype) && (!elements || type.elements() == *elements);
    });
    if (now == 0 || refusals > 20 || random.chance(0.02)) {
      builder.add_input(builder.draw_type());
    } else if (first && random.chance(loop_share) &&
               (!builder.options.statements || size - now >= kRoomForLoop)) {
      grow_loop(builder, *first);
    } else if (first &&
               (size - now >= kRoomForOp || (signature_of(op).arity <= 1 && !is_composite(op)))) {
      grow(builder, op, *first);
    } else if (first && builder.can_use(Op::Add, builder.type_of(*first).dtype)) {
      const Type type = builder.type_of(*first);
      builder.attempt(Op::Add, {*first, *builder.pick([&](const Type& t) { return t == type; })});
    }
    const int64_t before = std::exchange(now, builder.size());
    refusals = now == before ? refusals + 1 : 0;
  }
}

}  // namespace gpufuzz
