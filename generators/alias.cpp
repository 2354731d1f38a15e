#include "generators/alias.h"

#include <algorithm>

#include "generators/builder.h"
#include "generators/ingredients.h"

namespace gpufuzz {
namespace {

constexpr Ops kEssentialAliasOps{Op::Add, Op::Alias, Op::Slice, Op::Update};

/// Equal extents let a transposed array meet itself. Most are short, which shows what a compiler
/// gets wrong; an overlap in an eager kernel shows only once it has many blocks.
Type draw_base_type(Builder& builder) {
  Random& random = builder.random;
  Type type{draw_number_type(builder), {}};
  if (builder.options.elements || random.chance(0.15)) {
    type.shape = builder.draw_shape();
    return type;
  }
  const int64_t rank = random.pick(std::array{1, 1, 2, 2, 2, 3});
  const bool is_long = random.chance(0.15);
  const int64_t longest = !is_long ? 12 : rank == 1 ? 70'000 : rank == 2 ? 260 : 40;
  const bool square = random.chance(0.6);
  for (int64_t extent = 0; type.rank() < rank; type.shape.push_back(extent)) {
    extent = square && extent > 0 ? extent : random.between(is_long ? longest / 4 : 2, longest);
  }
  return type;
}

/// Combines two overlapping parts of an array, and perhaps writes the result back.
std::optional<Name> shift_within(Builder& builder, const Name& whole) {
  Random& random = builder.random;
  const Type type = builder.type_of(whole);
  const int64_t axis = random.between(0, type.rank() - 1);
  const int64_t spare = random.between(1, std::min<int64_t>(type.shape[axis] - 1, 4));
  const int64_t start = random.between(0, spare);
  const auto part_from = [&](int64_t first) {
    return builder.attempt(
        Op::Slice, {whole},
        {.axis = axis, .start = first, .stop = first + type.shape[axis] - spare});
  };
  const auto target = part_from(start);
  const auto source = part_from(random.between(0, spare));
  const auto combined =
      target && source
          ? builder.attempt(random.pick(std::array{Op::Add, Op::Sub, Op::Max}), {*target, *source})
          : std::nullopt;
  return combined && random.chance(0.6)
             ? builder.attempt(Op::Update, {whole, *combined}, {.axis = axis, .start = start})
             : combined;
}

/// Writes a rearranged copy of the whole array over it, or adds the two.
std::optional<Name> meet_itself(Builder& builder, const Name& whole) {
  Random& random = builder.random;
  const auto moved =
      grow(builder, random.pick(std::array{Op::Reverse, Op::Transpose, Op::Gather}), whole);
  return moved ? builder.attempt(random.pick(std::array{Op::Add, Op::Sub, Op::Update}),
                                 {whole, *moved})
               : std::nullopt;
}

/// Views of views, and updates whose source overlaps their target.
void grow_views(Builder& builder, int64_t size) {
  Random& random = builder.random;
  const std::vector<Op> ops = builder.palette.ops.values();
  Name last = builder.add_input(draw_base_type(builder));
  Op op = random.pick(ops);
  for (int tries = 0; builder.size() < size && tries < 4 * size; ++tries) {
    const Name first = random.chance(0.6) ? last : *builder.pick([](const Type&) { return true; });
    const Shape shape = builder.type_of(first).shape;
    const bool divisible = !shape.empty() && std::ranges::min(shape) > 1;
    const double roll = random.unit();
    // A compiler merges an op with another of its kind.
    op = random.chance(0.3) ? op : random.pick(ops);
    builder.transaction([&] {
      const auto next = divisible && roll < 0.1    ? shift_within(builder, first)
                        : divisible && roll < 0.25 ? meet_itself(builder, first)
                                                   : grow(builder, op, first);
      last = next.value_or(last);
      return next.has_value();
    });
  }
}

}  // namespace

DType draw_number_type(Builder& builder) {
  const DTypes usable = dtypes_with(builder.options.backend, kEssentialAliasOps, kNumbers);
  const DTypes drawn = usable & builder.palette.dtypes;
  return builder.random.pick((drawn.empty() ? usable : drawn).values());
}

void add_alias_hints(Program& program, const Capabilities& backend, Random& random) {
  const double in_place = random.pick(std::array{0.0, 0.5, 1.0, 1.0});
  const double donated = random.pick(std::array{0.0, 0.7, 1.0});
  for_each_statement(program.statements, [&](Statement& statement) {
    const bool input = statement.is<Input>();
    if (Placement* placement = placement_of(statement);
        placement != nullptr && random.chance(input ? donated : in_place)) {
      placement->hints = backend.hints & Hints{input ? Hint::Donated : Hint::InPlace};
    }
  });
}

bool has_aliases(const Capabilities& backend) {
  return !dtypes_with(backend, kEssentialAliasOps, kNumbers).empty();
}

Program build_alias(Random& random, const GeneratorOptions& options) {
  Palette palette = draw_palette(random, options, kAliasOps, kNumbers);
  palette.exact = true;
  Builder builder(random, options, palette);
  grow_views(builder, options.statements.value_or(random.log_uniform(4, 18)));
  Program program = builder.finish();
  add_alias_hints(program, options.backend, random);
  return program;
}

}  // namespace gpufuzz
