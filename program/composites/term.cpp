#include "program/composites/term.h"

#include <algorithm>
#include <numeric>

namespace gpufuzz {

Term Term::operator()(Op op, const std::vector<Term>& others, Attributes attributes) const {
  Names operands{name};
  std::ranges::transform(others, std::back_inserter(operands), &Term::name);
  return {out, out->apply(op, std::move(operands), std::move(attributes))};
}

Term Term::filled(double value) const {
  const DType dtype = type().dtype;
  if (!is_half(dtype) || nearest_real(value, dtype) == value) {
    return {out, out->fill(type(), value)};
  }
  // A runtime may or may not round a constant to a half, and the radius of a cast covers both.
  return Term{out, out->fill({traits_of(dtype).computed_in, type().shape}, value)}.to(dtype);
}

Term Term::positions(int64_t axis) const {
  return {out,
          out->apply(Op::Iota, {}, {.dtype = DType::I64, .shape = type().shape, .axis = axis})};
}

Term Term::range(int64_t count) const {
  return {out, out->apply(Op::Iota, {}, {.dtype = DType::I64, .shape = {count}})};
}

Term Term::transposed() const {
  require(rank() >= 2, "it needs a rank of 2 or more");
  Shape axes(rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[rank() - 1], axes[rank() - 2]);
  return permuted(axes);
}

Term Term::spread(Shape shape, Shape axes) const {
  return (*this)(Op::Broadcast, {}, {.shape = std::move(shape), .axes = std::move(axes)});
}

Term Term::repeated(int64_t axis, int64_t count) const {
  require(0 <= axis && axis <= rank(), "an operand has too few axes");
  return {out, out->repeat(name, axis, count)};
}

Term Term::part(int64_t axis, int64_t start, int64_t stop, int64_t step) const {
  return (*this)(Op::Slice, {}, {.axis = axis, .start = start, .stop = stop, .step = step});
}

Term Term::taken(const Term& indices, int64_t axis) const {
  return (*this)(Op::Gather, {indices}, {.axis = axis});
}

Term Term::folded(int64_t axis, Combiner with) const {
  return (*this)(Op::Fold, {}, {.axis = axis, .with = with});
}

Term Term::folded_in_place(int64_t axis, Combiner with) const {
  const int64_t count = extent(axis);
  return folded(axis, with).repeated(axis, count);
}

Term Term::merged(const Shape& axes) const {
  require(!axes.empty() && std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(),
          "axes= must name at least one axis, and increase");
  Shape order;
  Shape shape;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      order.push_back(axis);
      shape.push_back(extent(axis));
    }
  }
  shape.push_back(1);
  for (const int64_t axis : axes) {
    order.push_back(axis);
    shape.back() *= extent(axis);
  }
  return permuted(order).reshaped(shape);
}

Term Term::windows(int64_t axis, int64_t size, int64_t step) const {
  using bodies::operator+;
  using bodies::operator*;
  require(1 <= size && size <= extent(axis) && 1 <= step && step <= INT32_MAX,
          "a window must be from 1 to the extent long, and step= at least 1");
  const int64_t count = (extent(axis) - size) / step + 1;
  const Term grid = range(count).repeated(1, size);
  const Term places = grid * static_cast<double>(step) + grid.positions(1);
  Shape shape = type().shape;
  shape[axis] = count;
  shape.insert(shape.begin() + axis + 1, size);
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
  return taken(places.reshaped({count * size}), axis).reshaped(shape).permuted(order);
}

namespace {

std::pair<Term, Term> as_terms(const TermOrNumber& left, const TermOrNumber& right) {
  const Term& typed = left.term ? *left.term : right.term.value();
  return {left.term ? *left.term : typed.filled(left.number),
          right.term ? *right.term : typed.filled(right.number)};
}

}  // namespace

Term apply_to_pair(Op op, const TermOrNumber& left, const TermOrNumber& right) {
  const auto [first, second] = as_terms(left, right);
  return first(op, {second});
}

namespace bodies {

Term select(const Term& condition, Operand if_true, Operand if_false) {
  const auto [first, second] = as_terms(if_true, if_false);
  return condition(Op::Select, {first, second});
}

Type of_rank(Random& random, const Type& near, int64_t lowest, int64_t highest) {
  if (lowest <= near.rank() && near.rank() <= highest && near.elements() > 0) {
    return near;
  }
  Type type{near.dtype, Shape(random.between(lowest, highest))};
  std::ranges::generate(type.shape, [&] { return random.between(1, 5); });
  type.shape.back() = random.pick(std::array{1, 3, 4, 7, 8, 16, 17, 33});
  return type;
}

int64_t draw_axis(Random& random, const Type& type) { return random.between(0, type.rank() - 1); }

}  // namespace bodies
}  // namespace gpufuzz
