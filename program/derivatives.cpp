#include "program/derivatives.h"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace gpufuzz {
namespace derivatives {
namespace {

/// For y = op(x0, x1, ...) and g, the gradient of y: a rule returns that of operand `wanted`.
struct Step {
  Emitter& out;
  const Compute& compute;
  size_t wanted;
  Name g;

  const Name& x(size_t i) const { return compute.operands[i]; }
  const Name& y() const { return compute.name; }
  const Attributes& given() const { return compute.attributes; }
  Type type() const { return out.type_of(x(wanted)); }
  int64_t extent(size_t i) const { return out.type_of(x(i)).shape[given().axis]; }

  Name operator()(Op op, Names operands, Attributes attributes = {}) const {
    return out.apply(op, std::move(operands), std::move(attributes));
  }
  Name along(Op op, Names operands) const {
    return out.apply(op, std::move(operands), {.axis = given().axis});
  }
  Name constant(double value) const { return out.fill(type(), value); }
  Name iota(int64_t count) const { return out.apply(Op::Iota, {}, {.shape = {count}}); }
  Name whole(int64_t count, int64_t value) const {
    return out.fill({DType::I32, {count}}, static_cast<double>(value));
  }
  Name part(const Name& of, int64_t start, int64_t count) const {
    return out.apply(Op::Slice, {of},
                     {.axis = given().axis, .start = start, .stop = start + count});
  }
};

Name unchanged(const Step& s) { return s.g; }
Name neg(const Step& s) { return s(Op::Neg, {s.g}); }
Name abs(const Step& s) {
  return s(Op::Select, {s(Op::Lt, {s.x(0), s.constant(0)}), s(Op::Neg, {s.g}), s.g});
}
Name sqrt(const Step& s) { return s(Op::Div, {s.g, s(Op::Add, {s.y(), s.y()})}); }
Name exp(const Step& s) { return s(Op::Mul, {s.g, s.y()}); }
Name log(const Step& s) { return s(Op::Div, {s.g, s.x(0)}); }
Name sin(const Step& s) { return s(Op::Mul, {s.g, s(Op::Cos, {s.x(0)})}); }
Name cos(const Step& s) { return s(Op::Neg, {s(Op::Mul, {s.g, s(Op::Sin, {s.x(0)})})}); }
Name tanh(const Step& s) {
  return s(Op::Mul, {s.g, s(Op::Sub, {s.constant(1), s(Op::Mul, {s.y(), s.y()})})});
}
Name erf(const Step& s) {
  const Name bell = s(Op::Exp, {s(Op::Neg, {s(Op::Mul, {s.x(0), s.x(0)})})});
  return s(Op::Mul, {s.g, s(Op::Mul, {s.constant(2 * std::numbers::inv_sqrtpi), bell})});
}
Name atan(const Step& s) {
  return s(Op::Div, {s.g, s(Op::Add, {s.constant(1), s(Op::Mul, {s.x(0), s.x(0)})})});
}
Name sub(const Step& s) { return s.wanted == 0 ? s.g : neg(s); }
Name mul(const Step& s) { return s(Op::Mul, {s.g, s.x(1 - s.wanted)}); }
Name div(const Step& s) {
  const Name quotient = s(Op::Div, {s.g, s.x(1)});
  return s.wanted == 0 ? quotient : s(Op::Neg, {s(Op::Mul, {quotient, s.y()})});
}

Name only_where(const Step& s, const Name& condition, bool holds, const Name& gradient) {
  const Name zero = s.constant(0);
  return s(Op::Select, {condition, holds ? gradient : zero, holds ? zero : gradient});
}
Name extreme(const Step& s) {
  const Name first_wins = s(s.compute.op == Op::Max ? Op::Ge : Op::Le, {s.x(0), s.x(1)});
  return only_where(s, first_wins, s.wanted == 0, s.g);
}
Name select(const Step& s) { return only_where(s, s.x(0), s.wanted == 1, s.g); }
Name cast(const Step& s) { return s(Op::Cast, {s.g}, {.dtype = s.type().dtype}); }
Name reshape(const Step& s) { return s(Op::Reshape, {s.g}, {.shape = s.type().shape}); }

Name transpose(const Step& s) {
  std::vector<int64_t> inverse(s.given().axes.size());
  for (int64_t i = 0; i < std::ssize(inverse); ++i) {
    inverse[s.given().axes[i]] = i;
  }
  return s(Op::Transpose, {s.g}, {.axes = inverse});
}

Name broadcast(const Step& s) {
  Name sum = s.g;
  for (int64_t axis = s.compute.type.rank() - 1; axis >= 0; --axis) {
    if (std::ranges::count(s.given().axes, axis) == 0) {
      sum = s(Op::Fold, {sum}, {.axis = axis});
    }
  }
  return sum;
}

Name slice(const Step& s) {
  const Attributes& range = s.given();
  if (range.step == 1) {
    return s(Op::Pad, {s.g},
             {.axis = range.axis, .before = range.start, .after = s.extent(0) - range.stop});
  }
  const Name taken = s(Op::Slice, {s.iota(s.extent(0))},
                       {.start = range.start, .stop = range.stop, .step = range.step});
  return s.along(Op::ScatterAdd, {s.constant(0), taken, s.g});
}

Name reverse(const Step& s) { return s.along(Op::Reverse, {s.g}); }
Name concat(const Step& s) {
  return s.part(s.g, s.wanted == 0 ? 0 : s.extent(0), s.extent(s.wanted));
}
Name pad(const Step& s) { return s.part(s.g, s.given().before, s.extent(0)); }

/// For each position along the axis, the number of its segment: how many have ended by then.
Name segment_numbers(const Step& s) {
  const Name ends = s(Op::Scan, {s.x(1)});
  const Name ones = s.whole(s.out.type_of(ends).elements(), 1);
  const Name ending_here = s(Op::ScatterAdd, {s.whole(s.extent(0) + 1, 0), ends, ones});
  return s(Op::Slice, {s(Op::Scan, {ending_here})}, {.stop = s.extent(0)});
}

Name fold(const Step& s) {
  const Name segments = s.compute.op == Op::FoldSegments ? segment_numbers(s) : "";
  const auto spread = [&](const Name& folded) {
    return segments.empty() ? s.out.repeat(folded, s.given().axis, s.extent(0))
                            : s.along(Op::Gather, {folded, segments});
  };
  if (s.given().with == Combiner::Add) {
    return spread(s.g);
  }
  const Name is_extreme = s(Op::Eq, {s.x(0), spread(s.y())});
  return only_where(s, is_extreme, true, spread(s.g));
}

Name scan(const Step& s) {
  if (s.given().with != Combiner::Add) {
    throw InputError("a running minimum or maximum cannot be differentiated");
  }
  Names backwards{reverse(s)};
  if (s.compute.op == Op::ScanSegments) {
    backwards.push_back(s(Op::Reverse, {s.x(1)}));
  }
  return s.along(Op::Reverse, {s.along(s.compute.op, backwards)});
}

Name gather(const Step& s) { return s.along(Op::ScatterAdd, {s.constant(0), s.x(1), s.g}); }
Name scatter_add(const Step& s) { return s.wanted == 0 ? s.g : s.along(Op::Gather, {s.g, s.x(1)}); }

Name stencil(const Step& s) {
  Attributes mirrored = s.given();
  std::ranges::reverse(mirrored.weights);
  if (mirrored.edge != Edge::Clamp || s.extent(0) == 0) {
    return s(Op::Stencil, {s.g}, mirrored);
  }
  // Work out the gradient of the operand with its ends repeated, and add each repeat to its end.
  const int64_t reach = std::ssize(mirrored.weights) / 2;
  const int64_t wide = s.extent(0) + 2 * reach;
  mirrored.edge = Edge::Zero;
  const Name padded = s(Op::Pad, {s.g}, {.axis = mirrored.axis, .before = reach, .after = reach});
  const Name shifted = s(Op::Sub, {s.iota(wide), s.whole(wide, reach)});
  const Name clamped =
      s(Op::Min, {s(Op::Max, {shifted, s.whole(wide, 0)}), s.whole(wide, s.extent(0) - 1)});
  return s.along(Op::ScatterAdd, {s.constant(0), clamped, s(Op::Stencil, {padded}, mirrored)});
}

Name matmul(const Step& s) {
  std::vector<int64_t> axes(s.type().shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 1], axes[axes.size() - 2]);
  const Name other = s(Op::Transpose, {s.x(1 - s.wanted)}, {.axes = axes});
  return s(Op::Matmul, s.wanted == 0 ? Names{s.g, other} : Names{other, s.g});
}

Name update(const Step& s) {
  Attributes range = s.given();
  if (s.wanted == 0) {
    return s(Op::Update, {s.g, s.out.fill(s.out.type_of(s.x(1)), 0)}, range);
  }
  range.stop = range.start + std::max<int64_t>((s.extent(1) - 1) * range.step + 1, 0);
  return s(Op::Slice, {s.g}, range);
}

Name slice_at(const Step& s) { return s.along(Op::UpdateAt, {s.constant(0), s.g, s.x(1)}); }

Name update_at(const Step& s) {
  return s.wanted == 0
             ? s.along(Op::UpdateAt, {s.g, s.out.fill(s.out.type_of(s.x(1)), 0), s.x(2)})
             : s(Op::SliceAt, {s.g, s.x(2)}, {.axis = s.given().axis, .size = s.extent(1)});
}

/// Swapping the real and imaginary parts before and after a transform gives its adjoint.
Name fft(const Step& s) {
  const Attributes parts{.axis = s.type().rank() - 1};
  return s(Op::Reverse, {s(Op::Fft, {s(Op::Reverse, {s.g}, parts)})}, parts);
}

Name no_rule(const Step& s) {
  throw InputError(name_of(s.compute.op) + " cannot be differentiated");
}

struct Row {
  Op op;
  Name (*rule)(const Step&);  ///< Null where the gradient is zero.
};

constexpr auto kRows = std::to_array<Row>({
    {Op::Neg, neg},
    {Op::Abs, abs},
    {Op::Floor, nullptr},
    {Op::Sqrt, sqrt},
    {Op::Exp, exp},
    {Op::Log, log},
    {Op::Sin, sin},
    {Op::Cos, cos},
    {Op::Tanh, tanh},
    {Op::Erf, erf},
    {Op::Atan, atan},
    {Op::Not, nullptr},
    {Op::Add, unchanged},
    {Op::Sub, sub},
    {Op::Mul, mul},
    {Op::Div, div},
    {Op::Rem, nullptr},
    {Op::Min, extreme},
    {Op::Max, extreme},
    {Op::And, nullptr},
    {Op::Or, nullptr},
    {Op::Xor, nullptr},
    {Op::Eq, nullptr},
    {Op::Ne, nullptr},
    {Op::Lt, nullptr},
    {Op::Le, nullptr},
    {Op::Gt, nullptr},
    {Op::Ge, nullptr},
    {Op::Select, select},
    {Op::Cast, cast},
    {Op::StopGradient, nullptr},
    {Op::Fill, nullptr},
    {Op::Iota, nullptr},
    {Op::Reshape, reshape},
    {Op::Transpose, transpose},
    {Op::Broadcast, broadcast},
    {Op::Slice, slice},
    {Op::Reverse, reverse},
    {Op::Concat, concat},
    {Op::Pad, pad},
    {Op::Fold, fold},
    {Op::Scan, scan},
    {Op::FoldSegments, fold},
    {Op::ScanSegments, scan},
    {Op::Gather, gather},
    {Op::ScatterAdd, scatter_add},
    {Op::Stencil, stencil},
    {Op::Matmul, matmul},
    {Op::Alias, unchanged},
    {Op::Update, update},
    {Op::SliceAt, slice_at},
    {Op::UpdateAt, update_at},
    {Op::Sort, no_rule},
    {Op::Fft, fft},
    {Op::Gradient, no_rule},
});
static_assert(covers_every_op(kRows));

}  // namespace
}  // namespace derivatives

std::optional<Name> pull_back(Emitter& out, const Compute& compute, size_t operand,
                              const Name& gradient) {
  const auto rule = derivatives::kRows[static_cast<size_t>(compute.op)].rule;
  if (rule == nullptr) {
    return std::nullopt;
  }
  return rule({out, compute, operand, gradient});
}

}  // namespace gpufuzz
