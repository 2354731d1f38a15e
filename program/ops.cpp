#include "program/ops.h"

#include <algorithm>
#include <numeric>

#include "program/case_limits.h"
#include "program/composites.h"
#include "program/requirements.h"

namespace gpufuzz {
namespace typing {
namespace {

using Operands = std::span<const Type>;

Type with_extent(Type type, int64_t axis, int64_t extent) {
  extent_along(type.shape, axis);
  type.shape[axis] = extent;
  return type;
}

int64_t index_count(const Type& indices) {
  require(indices.rank() == 1 && kIndexTypes.has(indices.dtype),
          "indices and segment lengths must be i32 or i64, of rank 1");
  return indices.shape[0];
}

Type same(const Attributes& /*unused*/, Operands in) {
  require(in.front() == in.back(), "both operands must have one type; use broadcast or cast");
  return in[0];
}

Type compare(const Attributes& given, Operands in) { return {DType::Bool, same(given, in).shape}; }

Type select(const Attributes& given, Operands in) {
  require(in[0] == Type{DType::Bool, in[1].shape}, "the condition must be bool, of the same shape");
  return same(given, in.subspan(1));
}

Type cast(const Attributes& given, Operands in) { return {given.dtype, in[0].shape}; }

Type fill(const Attributes& given, Operands /*unused*/) { return {given.dtype, given.shape}; }

Type iota(const Attributes& given, Operands in) {
  const int64_t extent = extent_along(given.shape, given.axis);
  require(is_float(given.dtype) || extent - 1 <= highest_of(given.dtype),
          "the last index does not fit the type");
  return fill(given, in);
}

Type reshape(const Attributes& given, Operands in) {
  require(element_count(given.shape) == in[0].elements(), "the number of elements must not change");
  return {in[0].dtype, given.shape};
}

Type transpose(const Attributes& given, Operands in) {
  std::vector<int64_t> identity(in[0].shape.size());
  std::iota(identity.begin(), identity.end(), 0);
  require(std::ranges::is_permutation(given.axes, identity), "axes= must name each axis once");
  Type result{in[0].dtype, {}};
  for (const int64_t axis : given.axes) {
    result.shape.push_back(in[0].shape[axis]);
  }
  return result;
}

Type broadcast(const Attributes& given, Operands in) {
  require(given.axes.size() == in[0].shape.size(), "axes= must place each axis of the operand");
  for (size_t i = 0; i < given.axes.size(); ++i) {
    require(i == 0 || given.axes[i - 1] < given.axes[i], "axes= must increase");
    require(extent_along(given.shape, given.axes[i]) == in[0].shape[i],
            "each axis of the operand must keep its extent");
  }
  return {in[0].dtype, given.shape};
}

Type slice(const Attributes& given, Operands in) {
  const int64_t extent = extent_along(in[0].shape, given.axis);
  require(0 <= given.start && given.start <= given.stop && given.stop <= extent,
          "0 <= start <= stop <= extent must hold");
  require(given.step >= 1 && given.step <= limits::kArrayElements, "step= must be from 1 to 2^24");
  return with_extent(in[0], given.axis, (given.stop - given.start + given.step - 1) / given.step);
}

Type along(const Attributes& given, Operands in) {
  extent_along(in[0].shape, given.axis);
  return in[0];
}

Type concat(const Attributes& given, Operands in) {
  require(with_extent(in[0], given.axis, 0) == with_extent(in[1], given.axis, 0),
          "the operands may differ only along the axis");
  return with_extent(in[0], given.axis, in[0].shape[given.axis] + in[1].shape[given.axis]);
}

Type pad(const Attributes& given, Operands in) {
  check_shape({given.before});
  check_shape({given.after});
  const int64_t extent = extent_along(in[0].shape, given.axis);
  return with_extent(in[0], given.axis, given.before + extent + given.after);
}

Type fold(const Attributes& given, Operands in) {
  require(extent_along(in[0].shape, given.axis) > 0 || given.with == Combiner::Add,
          "an empty axis has no minimum or maximum");
  Type result = in[0];
  result.shape.erase(result.shape.begin() + given.axis);
  return result;
}

/// Gather and fold_segments give one slice for each element of their second operand.
Type per_index(const Attributes& given, Operands in) {
  return with_extent(in[0], given.axis, index_count(in[1]));
}

Type scan_segments(const Attributes& given, Operands in) {
  index_count(in[1]);
  return along(given, in);
}

Type scatter_add(const Attributes& given, Operands in) {
  require(in[2] == per_index(given, in), "the updates must be one slice for each index");
  return in[0];
}

Type stencil(const Attributes& given, Operands in) {
  require(given.weights.size() % 2 == 1 && std::ssize(given.weights) <= limits::kStencilWidth,
          "weights= must hold 1, 3, 5, 7 or 9 integers");
  require(std::ranges::all_of(given.weights, [](int64_t w) { return -1024 <= w && w <= 1024; }),
          "weights= must lie between -1024 and 1024");
  require(given.edge != Edge::Mirror, "edge= must be zero, clamp or wrap");
  return along(given, in);
}

Type matmul(const Attributes& /*unused*/, Operands in) {
  const int64_t rank = in[0].rank();
  require(in[0].dtype == in[1].dtype && in[1].rank() == rank && (rank == 2 || rank == 3) &&
              in[0].shape[rank - 1] == in[1].shape[rank - 2] &&
              (rank == 2 || in[0].shape[0] == in[1].shape[0]),
          "it takes [m,k] and [k,n], or [b,m,k] and [b,k,n], of one element type");
  return with_extent(in[0], rank - 1, in[1].shape[rank - 1]);
}

/// Returns the extent of the part along the axis.
int64_t part_of(const Attributes& given, const Type& whole, const Type& part) {
  require(with_extent(whole, given.axis, 0) == with_extent(part, given.axis, 0),
          "the first two operands may differ only along the axis");
  return part.shape[given.axis];
}

Type update(const Attributes& given, Operands in) {
  const int64_t count = part_of(given, in[0], in[1]);
  const int64_t extent = in[0].shape[given.axis];
  require(given.step >= 1 && given.step <= limits::kArrayElements, "step= must be from 1 to 2^24");
  require(0 <= given.start && given.start <= extent &&
              (count == 0 || given.start + (count - 1) * given.step < extent),
          "the second operand must fit into the first, from start= on");
  return in[0];
}

void check_window(const Attributes& given, const Type& whole, const Type& start, int64_t size) {
  require(start.rank() == 0 && kIndexTypes.has(start.dtype),
          "the start must be an i32 or i64 of rank 0");
  require(0 <= size && size <= extent_along(whole.shape, given.axis),
          "the part must be no longer than the axis");
}

Type slice_at(const Attributes& given, Operands in) {
  check_window(given, in[0], in[1], given.size);
  return with_extent(in[0], given.axis, given.size);
}

Type update_at(const Attributes& given, Operands in) {
  check_window(given, in[0], in[2], part_of(given, in[0], in[1]));
  return in[0];
}

Type fft(const Attributes& /*unused*/, Operands in) {
  require(in[0].rank() >= 2 && in[0].shape.back() == 2 && in[0].elements() > 0,
          "it takes [...,n,2], the real and imaginary parts, with at least one element");
  return in[0];
}

Type gradient(const Attributes& /*unused*/, Operands in) {
  require(in[0].rank() == 0 && is_float(in[1].dtype), "it takes a float scalar and a float input");
  return in[1];
}

/// Only what can be worked out element by element may make or read a huge array.
void check_huge(Op op, Operands in, const Type& result) {
  if (!is_huge(result) && std::ranges::none_of(in, is_huge)) {
    return;
  }
  const Form form = is_composite(op) ? Form::Many : signature_of(op).form;
  const bool probed = form == Form::Line
                          ? (op == Op::Fold || op == Op::Scan) && in[0].rank() == 1
                          : form != Form::Many && (op != Op::Gather || !is_huge(in[1]));
  require(probed && result.elements() > 0,
          "an array is past the limit of 16,777,216 elements, and this is no op for a "
          "huge one");
}

using enum Form;
using enum Arithmetic;

// clang-format off
constexpr auto kSignatures = std::to_array<OpSignature>({
    {Op::Neg, "neg", 1, kSigned, {}, same,
     Elementwise, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Abs, "abs", 1, kSigned, {}, same,
     Elementwise, Plain, Shows::All, Kink::AtZero, Indices::None},
    {Op::Floor, "floor", 1, kFloats, {}, same,
     Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Sqrt, "sqrt", 1, kFloats, {}, same,
     Elementwise, Plain, Shows::All, Kink::AtZero, Indices::None},
    {Op::Exp, "exp", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Log, "log", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::AtZero, Indices::None},
    {Op::Sin, "sin", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Cos, "cos", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Tanh, "tanh", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Erf, "erf", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Atan, "atan", 1, kFloats, {}, same,
     Elementwise, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Not, "not", 1, kBits, {}, same, Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Add, "add", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Sub, "sub", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Mul, "mul", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Div, "div", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Rem, "rem", 2, kIntegers, {}, same,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Min, "min", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::Max, "max", 2, kNumbers, {}, same,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::And, "and", 2, kBits, {}, same,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Or, "or", 2, kBits, {}, same, Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Xor, "xor", 2, kBits, {}, same, Elementwise, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Eq, "eq", 2, kEveryDType, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Ne, "ne", 2, kEveryDType, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::Lt, "lt", 2, kNumbers, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::Le, "le", 2, kNumbers, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::Gt, "gt", 2, kNumbers, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::Ge, "ge", 2, kNumbers, {}, compare,
     Elementwise, Plain, Shows::Part, Kink::AtTies, Indices::None},
    {Op::Select, "select", 3, kEveryDType, {}, select,
     Elementwise, Passes, Shows::Part, Kink::None, Indices::None},
    {Op::Cast, "cast", 1, kEveryDType, {Key::To}, cast,
     Elementwise, Plain, Shows::Part, Kink::None, Indices::None},
    {Op::StopGradient, "stop_gradient", 1, kFloats, {}, same,
     Elementwise, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Fill, "fill", 0, kEveryDType, {}, fill,
     Source, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Iota, "iota", 0, kNumbers, {Key::Axis}, iota,
     Source, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Reshape, "reshape", 1, kEveryDType, {Key::Extents}, reshape,
     View, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Transpose, "transpose", 1, kEveryDType, {Key::Axes}, transpose,
     View, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Broadcast, "broadcast", 1, kEveryDType, {Key::Extents, Key::Axes}, broadcast,
     View, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Slice, "slice", 1, kEveryDType, {Key::Axis, Key::Start, Key::Step, Key::Stop}, slice,
     View, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Reverse, "reverse", 1, kEveryDType, {Key::Axis}, along,
     View, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Concat, "concat", 2, kEveryDType, {Key::Axis}, concat,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Pad, "pad", 1, kEveryDType, {Key::Axis, Key::Padding}, pad,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Fold, "fold", 1, kNumbers, {Key::Axis, Key::With}, fold,
     Line, Sum, Shows::All, Kink::None, Indices::None},
    {Op::Scan, "scan", 1, kNumbers, {Key::Axis, Key::With}, along,
     Line, Sum, Shows::All, Kink::None, Indices::None},
    {Op::FoldSegments, "fold_segments", 2, kNumbers, {Key::Axis, Key::With}, per_index,
     Line, Sum, Shows::All, Kink::None, Indices::Second},
    {Op::ScanSegments, "scan_segments", 2, kNumbers, {Key::Axis, Key::With}, scan_segments,
     Line, Sum, Shows::All, Kink::None, Indices::Second},
    {Op::Gather, "gather", 2, kEveryDType, {Key::Axis}, per_index,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::Second},
    {Op::ScatterAdd, "scatter_add", 3, kNumbers, {Key::Axis}, scatter_add,
     Many, Sum, Shows::All, Kink::None, Indices::Second},
    {Op::Stencil, "stencil", 1, kSigned, {Key::Axis, Key::Weights}, stencil,
     Many, Sum, Shows::All, Kink::None, Indices::None},
    {Op::Matmul, "matmul", 2, kSigned, {}, matmul,
     Many, Sum, Shows::All, Kink::None, Indices::None},
    {Op::Alias, "alias", 1, kEveryDType, {}, same,
     Elementwise, Passes, Shows::All, Kink::None, Indices::None},
    {Op::Update, "update", 2, kEveryDType, {Key::Axis, Key::Start, Key::Step}, update,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::None},
    {Op::SliceAt, "slice_at", 2, kEveryDType, {Key::Axis, Key::Size}, slice_at,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::Second},
    {Op::UpdateAt, "update_at", 3, kEveryDType, {Key::Axis}, update_at,
     Rearrangement, Passes, Shows::All, Kink::None, Indices::Third},
    {Op::Sort, "sort", 1, kNumbers, {Key::Axis}, along,
     Line, Plain, Shows::All, Kink::None, Indices::None},
    {Op::Fft, "fft", 1, kFloats & kBasicDTypes, {}, fft,
     Many, Approximate, Shows::All, Kink::None, Indices::None},
    {Op::Gradient, "gradient", 2, kFloats, {}, gradient,
     Many, Plain, Shows::All, Kink::None, Indices::None},
});
// clang-format on
static_assert(covers_every_op(kSignatures));

}  // namespace
}  // namespace typing

namespace {

const std::vector<OpSignature>& every_signature() {
  static const std::vector<OpSignature> signatures = [] {
    std::vector<OpSignature> all(typing::kSignatures.begin(), typing::kSignatures.end());
    for (const Composite& composite : composites()) {
      all.push_back(composite.signature(static_cast<Op>(all.size())));
    }
    return all.size() <= kEnumCapacity<Op> ? all : throw std::length_error("Op needs more bits");
  }();
  return signatures;
}

}  // namespace

const OpSignature& signature_of(Op op) { return every_signature()[static_cast<size_t>(op)]; }

std::span<const std::string_view> op_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    std::ranges::transform(every_signature(), std::back_inserter(all), &OpSignature::name);
    return all;
  }();
  return names;
}

Ops core_ops() {
  Ops ops;
  for (const OpSignature& signature : typing::kSignatures) {
    ops.insert(signature.op);
  }
  return ops;
}

Ops core_ops(Form form) {
  Ops ops;
  for (const OpSignature& signature : typing::kSignatures) {
    if (signature.form == form) {
      ops.insert(signature.op);
    }
  }
  return ops;
}

bool takes_several_kernels(Op op) {
  return signature_of(op).form == Form::Line || signature_of(op).form == Form::Many;
}

DType subject_of(Op op, const Attributes& attributes, std::span<const Type> operands) {
  return operands.empty() ? attributes.dtype : operands[op == Op::Select ? 1 : 0].dtype;
}

void check_extents(const Shape& shape) {
  require(std::ssize(shape) <= limits::kRank, "the rank is past the limit of 4");
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }),
          "an extent is negative");
  require(nominal_count(shape) <= limits::kHugeElements,
          "the array is past the limit of 16,777,216 elements, and of 2^33 for a huge one");
}

void check_shape(const Shape& shape) {
  check_extents(shape);
  require(nominal_count(shape) <= limits::kArrayElements,
          "the array is past the limit of 16,777,216 elements");
}

bool is_huge(const Type& type) { return nominal_count(type.shape) > limits::kArrayElements; }

int64_t clamped_start(int64_t start, int64_t size, int64_t extent) {
  return std::clamp<int64_t>(start < 0 ? start + extent : start, 0, extent - size);
}

Type result_type(Op op, const Attributes& attributes, std::span<const Type> operands) {
  const OpSignature& signature = signature_of(op);
  try {
    if (operands.size() != signature.arity) {
      throw InputError("it takes " + std::to_string(signature.arity) + " operand(s)");
    }
    if (!signature.dtypes.has(subject_of(op, attributes, operands))) {
      throw InputError("it applies only to " + join(signature.dtypes.names()));
    }
    check_extents(attributes.shape);
    Type result = is_composite(op) ? body_of(op, attributes, operands).back().as<Compute>()->type
                                   : signature.result(attributes, operands);
    check_extents(result.shape);
    typing::check_huge(op, operands, result);
    return result;
  } catch (const InputError& error) {
    std::string call = name_of(op);
    for (const Type& operand : operands) {
      call += " " + format_type(operand);
    }
    throw InputError(call + ": " + error.what());
  }
}

}  // namespace gpufuzz
