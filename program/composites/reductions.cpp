// Composites that combine or rank the elements along one axis or several.

#include "program/composites/term.h"

namespace gpufuzz::bodies {
namespace {

Suggestion suggest_axes(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 1);
  const int64_t certain = draw_axis(random, type);
  Attributes given;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (axis == certain || random.chance(0.5)) {
      given.axes.push_back(axis);
    }
  }
  return {{{type}}, given};
}
constexpr Calling kOverAxes{1, {Key::Axes}, Form::Many, Indices::None, suggest_axes};

constexpr Calling kOverAll{1, {}, Form::Many, Indices::None, suggest_alike<1>};

Suggestion suggest_count(Random& random, const Type& near) {
  Suggestion suggestion = suggest_axis<1>(random, near);
  Attributes& given = suggestion.attributes;
  given.size = random.between(1, suggestion.operands[0].type.shape[given.axis]);
  return suggestion;
}
constexpr Calling kCounted{1, {Key::Axis, Key::Size}, Form::Line, Indices::None, suggest_count};

Suggestion suggest_lookup(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 1, 3);
  return {{{type}, {{type.dtype, {random.between(1, 40)}}}}};
}
constexpr Calling kLookup{2, {}, Form::Many, Indices::None, suggest_lookup};

int64_t last_axis(const Term& x) { return x.rank() - 1; }
Term lines(const BodyCall& c) { return c.x.merged(c.given.axes); }
Term sum(const Term& x) { return x.folded(last_axis(x)); }
Term largest(const Term& x) { return x.folded(last_axis(x), Combiner::Max); }
Term count_of(const Term& holds) { return sum(holds.to(DType::I64)); }

double length(const Term& x, int64_t at_least) {
  require(x.extent(last_axis(x)) >= at_least, "there are too few elements along the axes");
  return static_cast<double>(x.extent(last_axis(x)));
}

Term variance(const Term& x, int correction) {
  const double count = length(x, 1 + correction);
  return sum(square(x - x.folded_in_place(last_axis(x)) / count)) / (count - correction);
}

Term log_sum_exp(const BodyCall& c) {
  const Term x = lines(c);
  const Term shift = largest(constant(x));
  return shift + log(sum(exp(x - shift.repeated(last_axis(x), x.extent(last_axis(x))))));
}

/// The products of all prefixes, by doubling. Whatever the order, a product of n factors has at
/// most n - 1 roundings. The last term is zero, unless some order could overflow or underflow.
Term running_product(const Term& x, int64_t axis) {
  const int64_t count = x.extent(axis);
  Term product = x;
  for (int64_t span = 1; span < count; span *= 2) {
    const Term later = product.part(axis, span, count) * product.part(axis, 0, count - span);
    product = product.part(axis, 0, span)(Op::Concat, {later}, {.axis = axis});
  }
  const Term size = abs(constant(x));
  return product + 0 * (4 * exp(abs(log(select(equal(size, 0), 1, size))).folded_in_place(axis)));
}

Term product(const BodyCall& c) {
  const int64_t axis = c.given.axis;
  const int64_t count = c.x.extent(axis);
  return running_product(c.x, axis).part(axis, count - 1, count).folded(axis);
}

/// The first extreme comes after each place up to which all elements lose to a later one. NaN
/// counts as an extreme. No element meets itself, so an inexact winner is determined too.
Term position_of_extreme(const Term& x, int64_t axis, Combiner with) {
  const int64_t count = x.extent(axis);
  require(count > 0, "an empty axis has no minimum or maximum");
  const Attributes along{.axis = axis};
  const Attributes running{.axis = axis, .with = with};
  const Term earlier = x(Op::Scan, {}, running).part(axis, 0, count - 1);
  const Term later =
      x(Op::Reverse, {}, along)(Op::Scan, {}, running)(Op::Reverse, {}, along).part(axis, 1, count);
  const Term loses = with == Combiner::Max ? earlier < later : earlier > later;
  return (loses | (is_nan(later) & is_nan(earlier)(Op::Not))).to(DType::I64).folded(axis);
}

template <Combiner With>
Term flat_position_of_extreme(const BodyCall& c) {
  return position_of_extreme(c.x.reshaped({c.x.type().elements()}), 0, With);
}

Term sorted(const BodyCall& c) {
  require(1 <= c.given.size && c.given.size <= c.x.extent(c.given.axis),
          "size= must be from 1 to the extent");
  return c.x(Op::Sort, {}, {.axis = c.given.axis});
}

Term top_k(const BodyCall& c) {
  return sorted(c)(Op::Reverse, {}, {.axis = c.given.axis}).part(c.given.axis, 0, c.given.size);
}

Term kth_smallest(const BodyCall& c) {
  const Term line = sorted(c);
  return line.part(c.given.axis, c.given.size - 1, c.given.size)
      .folded(c.given.axis, Combiner::Max);
}

/// Relates each element of x to each of the vector y, on a new last axis.
Term each_with_each(Op relation, const BodyCall& c) {
  require(c.y.rank() == 1, "the second operand must have rank 1");
  const Term wide = c.x.repeated(c.x.rank(), c.y.extent(0));
  return wide(relation, {c.y.spread(wide.type().shape, {c.x.rank()})});
}

}  // namespace

std::vector<Composite> reductions() {
  using C = const BodyCall&;
  return {
      {"sum", kNumbers, kOverAxes, kAsItsBody, [](C c) { return sum(lines(c)); }},
      {"amax", kNumbers, kOverAxes, kAsItsBody, [](C c) { return largest(lines(c)); }},
      {"amin", kNumbers, kOverAxes, kAsItsBody,
       [](C c) { return lines(c).folded(c.x.rank() - std::ssize(c.given.axes), Combiner::Min); }},
      {"nan_sum", kFloats, kOverAxes, kAsItsBody,
       [](C c) { return sum(select(is_nan(c.x), 0, c.x).merged(c.given.axes)); }},
      {"any", kEveryDType, kOverAxes, kAsItsBody,
       [](C c) { return count_of(differ(lines(c), 0)) > 0; }},
      {"all", kEveryDType, kOverAxes, kAsItsBody,
       [](C c) { return equal(count_of(equal(lines(c), 0)), 0); }},
      {"count_nonzero", kEveryDType, kOverAxes, kAsItsBody,
       [](C c) { return count_of(differ(lines(c), 0)); }},
      {"mean", kFloats, kOverAxes, kFunction,
       [](C c) {
         const Term x = lines(c);
         return sum(x) / length(x, 1);
       }},
      {"variance", kFloats, kOverAxes, kStable, [](C c) { return variance(lines(c), 0); }},
      {"sample_std", kFloats, kOverAxes, kStable, [](C c) { return sqrt(variance(lines(c), 1)); }},
      {"norm", kFloats, kOverAxes, kFunction, [](C c) { return sqrt(sum(square(lines(c)))); }},
      {"log_sum_exp", kFloats, kOverAxes, kFunction, log_sum_exp},
      {"product", kFloats, kAlongAnAxis, kFunction, product},
      {"running_product", kFloats, kAlongAnAxis, kFunction,
       [](C c) { return running_product(c.x, c.given.axis); }},
      {"argmax", kNumbers, kAlongAnAxis, kAnyTiedIndex,
       [](C c) { return position_of_extreme(c.x, c.given.axis, Combiner::Max); }},
      {"argmin", kNumbers, kAlongAnAxis, kAnyTiedIndex,
       [](C c) { return position_of_extreme(c.x, c.given.axis, Combiner::Min); }},
      {"flat_argmax", kNumbers, kOverAll, kAnyTiedIndex, flat_position_of_extreme<Combiner::Max>},
      {"flat_argmin", kNumbers, kOverAll, kAnyTiedIndex, flat_position_of_extreme<Combiner::Min>},
      {"top_k", kNumbers, kCounted, kIfFinite, top_k},
      {"kth_smallest", kNumbers, kCounted, kIfFinite, kth_smallest},
      {"search_sorted", kNumbers, kLookup, kIfFinite,
       [](C c) { return count_of(each_with_each(Op::Gt, c)); }},
      {"is_in", kNumbers, kLookup, kIfFinite,
       [](C c) { return count_of(each_with_each(Op::Eq, c)) > 0; }},
  };
}

}  // namespace gpufuzz::bodies
