// Composites that move elements, or that write through a view.

#include "program/composites/term.h"

namespace gpufuzz::bodies {
namespace {

constexpr int64_t kFarthestShift = INT32_MAX;

template <size_t Arity, Composite::Suggest Suggest, Key... Keys>
constexpr Calling kMove{Arity, {Keys...}, Form::Rearrangement, Indices::None, Suggest};

/// Along an axis, with one more attribute that `Draw` sets from the axis's extent.
template <void (*Draw)(Random&, int64_t, Attributes&)>
Suggestion suggest_along(Random& random, const Type& near) {
  Suggestion suggestion = suggest_axis<1>(random, of_rank(random, near, 1, 3));
  Draw(random, suggestion.operands[0].type.shape[suggestion.attributes.axis],
       suggestion.attributes);
  return suggestion;
}

void draw_shift(Random& random, int64_t extent, Attributes& given) {
  given.shift =
      random.chance(0.6) ? random.between(-3, 3) : random.between(-extent - 1, extent + 1);
}
void draw_copies(Random& random, int64_t /*extent*/, Attributes& given) {
  given.size = random.between(1, 3);
}
void draw_window(Random& random, int64_t extent, Attributes& given) {
  given.size = random.between(1, std::min<int64_t>(extent, 5));
  given.step = random.between(1, 3);
}
void draw_padding(Random& random, int64_t extent, Attributes& given) {
  given.before = random.between(0, std::min<int64_t>(extent - 1, 3));
  given.after = random.between(0, std::min<int64_t>(extent - 1, 3));
}

Suggestion suggest_matrices(Random& random, const Type& near) {
  return {{{of_rank(random, near, 2)}}, {.shift = random.between(-2, 2)}};
}

Suggestion suggest_diagonal(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 2, 2);
  return {{{type}, {{type.dtype, {std::min(type.shape[0], type.shape[1])}}}}};
}

Suggestion suggest_corner(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 2);
  const int64_t start = random.between(0, std::min(type.shape[0], type.shape[1]) - 1);
  Type box = type;
  for (const int axis : {0, 1}) {
    box.shape[axis] = random.between(1, type.shape[axis] - start);
  }
  return {{{type}, {box}}, {.shift = start}};
}

double checked_shift(const BodyCall& c) {
  require(std::abs(c.given.shift / 2) <= kFarthestShift / 2, "shift= must lie within 2^31");
  return static_cast<double>(c.given.shift);
}

Term roll(const BodyCall& c) {
  checked_shift(c);
  const int64_t axis = c.given.axis;
  const int64_t extent = c.x.extent(axis);
  const int64_t kept = extent == 0 ? 0 : extent - (c.given.shift % extent + extent) % extent;
  return c.x.part(axis, kept, extent)(Op::Concat, {c.x.part(axis, 0, kept)}, {.axis = axis});
}

/// How far above the main diagonal of its matrix each element lies.
Term heights(const Term& x) { return x.positions(x.rank() - 1) - x.positions(x.rank() - 2); }

Term diagonal(const BodyCall& c) {
  checked_shift(c);
  const int64_t rank = c.x.rank();
  const int64_t rows = c.x.extent(rank - 2);
  const int64_t columns = c.x.extent(rank - 1);
  const int64_t down = std::max<int64_t>(-c.given.shift, 0);
  const int64_t across = std::max<int64_t>(c.given.shift, 0);
  const int64_t count = std::min(rows - down, columns - across);
  require(count > 0, "shift= must name a diagonal that has elements");
  const int64_t first = down * columns + across;
  return c.x.merged({rank - 2, rank - 1})
      .part(rank - 2, first, first + (count - 1) * (columns + 1) + 1, columns + 1);
}

Term update_diagonal(const BodyCall& c) {
  require(c.x.rank() == 2 && c.y.type().shape == Shape{std::min(c.x.extent(0), c.x.extent(1))},
          "it takes a matrix, and a vector as long as its diagonal");
  return c.x.merged({0, 1})(Op::Update, {c.y}, {.step = c.x.extent(1) + 1})
      .reshaped(c.x.type().shape);
}

Term update_box(const BodyCall& c) {
  checked_shift(c);
  const int64_t start = c.given.shift;
  const Term rows = c.x.part(0, start, start + c.y.extent(0));
  return c.x(Op::Update, {rows(Op::Update, {c.y}, {.axis = 1, .start = start})}, {.start = start});
}

/// The places along the axis when it is `size=` times as long.
Term longer_axis(const BodyCall& c) {
  require(1 <= c.given.size && c.given.size <= 1024 && c.x.extent(c.given.axis) > 0,
          "size= must be from 1 to 1024, and the axis must have elements");
  return c.x.range(c.x.extent(c.given.axis) * c.given.size);
}

/// `source` maps places, counted from the operand's start, to those from 0 to `last`.
Term padded(const BodyCall& c, Term (*source)(const Term& place, double last)) {
  const Attributes& given = c.given;
  const int64_t extent = c.x.extent(given.axis);
  require(std::min(given.before, given.after) >= 0 && std::max(given.before, given.after) < extent,
          "before= and after= must be from 0 to below the extent");
  const Term places =
      c.x.range(given.before + extent + given.after) - static_cast<double>(given.before);
  return c.x.taken(source(places, static_cast<double>(extent - 1)), given.axis);
}

Term stack(const BodyCall& c) {
  const int64_t axis = c.given.axis;
  c.x.extent(axis);
  return c.x.repeated(axis, 1)(Op::Concat, {c.y.repeated(axis, 1)}, {.axis = axis});
}

Term difference(const BodyCall& c) {
  const int64_t axis = c.given.axis;
  const int64_t extent = c.x.extent(axis);
  return c.x.part(axis, 1, extent) - c.x.part(axis, 0, extent - 1);
}

}  // namespace

std::vector<Composite> layouts() {
  using C = const BodyCall&;
  using enum Key;
  constexpr Calling kMatrices = kMove<1, suggest_matrices, Shift>;
  constexpr Calling kCopies = kMove<1, suggest_along<draw_copies>, Axis, Size>;
  constexpr Calling kPadded = kMove<1, suggest_along<draw_padding>, Axis, Padding>;
  return {
      {"roll", kEveryDType, kMove<1, suggest_along<draw_shift>, Axis, Shift>, kAsItsBody, roll},
      {"tril", kEveryDType, kMatrices, kAsItsBody,
       [](C c) { return select(heights(c.x) <= checked_shift(c), c.x, 0); }},
      {"triu", kEveryDType, kMatrices, kAsItsBody,
       [](C c) { return select(heights(c.x) >= checked_shift(c), c.x, 0); }},
      {"diagonal", kEveryDType, kMatrices, kAsItsBody, diagonal},
      {"unfold", kEveryDType, kMove<1, suggest_along<draw_window>, Axis, Size, Step>, kAsItsBody,
       [](C c) { return c.x.windows(c.given.axis, c.given.size, c.given.step); }},
      {"update_diagonal", kEveryDType, kMove<2, suggest_diagonal>, kAsItsBody, update_diagonal},
      {"update_box", kEveryDType, kMove<2, suggest_corner, Shift>, kAsItsBody, update_box},
      {"repeat", kEveryDType, kCopies, kAsItsBody,
       [](C c) {
         return c.x.taken(longer_axis(c) / static_cast<double>(c.given.size), c.given.axis);
       }},
      {"tile", kEveryDType, kCopies, kAsItsBody,
       [](C c) {
         return c.x.taken(longer_axis(c) % static_cast<double>(c.x.extent(c.given.axis)),
                          c.given.axis);
       }},
      {"pad_edge", kNumbers, kPadded, kAsItsBody,
       [](C c) {
         return padded(c, [](const Term& at, double last) { return min(max(at, 0), last); });
       }},
      {"pad_reflect", kNumbers, kPadded, kAsItsBody,
       [](C c) {
         return padded(c, [](const Term& at, double last) { return last - abs(last - abs(at)); });
       }},
      {"pad_wrap", kNumbers, kPadded, kAsItsBody,
       [](C c) {
         return padded(c,
                       [](const Term& at, double last) { return (at + (last + 1)) % (last + 1); });
       }},
      {"stack", kEveryDType, kMove<2, suggest_axis<2>, Axis>, kAsItsBody, stack},
      {"difference", kNumbers, kAlongAnAxis, kAsItsBody, difference},
  };
}

}  // namespace gpufuzz::bodies
