#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "program/types.h"

namespace gpufuzz {

// clang-format off
enum class Op : uint8_t {
  Neg, Abs, Floor, Sqrt, Exp, Log, Sin, Cos, Tanh, Not,
  Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor,
  Eq, Ne, Lt, Le, Gt, Ge,
  Select, Cast, StopGradient, Fill, Iota,
  Reshape, Transpose, Broadcast, Slice, Reverse, Concat, Pad,
  Fold, Scan, FoldSegments, ScanSegments, Gather, ScatterAdd, Stencil, Matmul,
  Alias, Update, SliceAt, UpdateAt, Sort, Fft, Gradient,
};

template <>
struct Spelling<Op> {
  static constexpr std::string_view kWhat = "op";
  static constexpr auto kNames = spelled(
      "neg", "abs", "floor", "sqrt", "exp", "log", "sin", "cos", "tanh", "not",
      "add", "sub", "mul", "div", "rem", "min", "max", "and", "or", "xor",
      "eq", "ne", "lt", "le", "gt", "ge",
      "select", "cast", "stop_gradient", "fill", "iota",
      "reshape", "transpose", "broadcast", "slice", "reverse", "concat", "pad",
      "fold", "scan", "fold_segments", "scan_segments", "gather", "scatter_add", "stencil",
      "matmul",
      "alias", "update", "slice_at", "update_at", "sort", "fft", "gradient");
};
// clang-format on

constexpr size_t kOpCount = Spelling<Op>::kNames.size();
using Ops = EnumSet<Op>;

/// Whether a table has one row for each op, in order. Every table of ops asserts this.
template <class Table>
constexpr bool covers_every_op(const Table& table) {
  for (size_t i = 0; i < std::size(table); ++i) {
    if (table[i].op != static_cast<Op>(i)) {
      return false;
    }
  }
  return std::size(table) == kOpCount;
}

/// How a fold or a scan combines elements.
enum class Combiner : uint8_t { Add, Min, Max };
template <>
struct Spelling<Combiner> {
  static constexpr std::string_view kWhat = "combiner";
  static constexpr auto kNames = spelled("add", "min", "max");
};

/// What a stencil reads beyond the ends of its axis.
enum class Edge : uint8_t { Zero, Clamp, Wrap };
template <>
struct Spelling<Edge> {
  static constexpr std::string_view kWhat = "edge";
  static constexpr auto kNames = spelled("zero", "clamp", "wrap");
};

/// The constants of an op. Those that it does not take keep their defaults.
struct Attributes {
  DType dtype = DType::I32;  ///< Of the result of fill, iota and cast.
  Shape shape;               ///< Of the result of fill, iota, reshape and broadcast.
  Number value;              ///< Of fill.
  std::vector<int64_t> axes;
  int64_t axis = 0;
  int64_t start = 0;
  int64_t stop = 0;
  int64_t step = 1;
  int64_t size = 0;
  int64_t before = 0;
  int64_t after = 0;
  Combiner with = Combiner::Add;
  std::vector<int64_t> weights;
  Edge edge = Edge::Zero;

  bool operator==(const Attributes&) const = default;
};

/// Groups of attributes that are written as key=value.
enum class Key : uint8_t { To, Extents, Axes, Axis, Start, Stop, Size, Padding, With, Weights };

struct OpSignature {
  Op op;
  size_t arity;
  DTypes dtypes;  ///< Allowed for its subject.
  EnumSet<Key> keys;
  Type (*result)(const Attributes&, std::span<const Type>);
};
const OpSignature& signature_of(Op op);

/// The element type by which backends declare an op: that of the data operand, or of the result
/// if there is no operand.
DType subject_of(Op op, const Attributes& attributes, std::span<const Type> operands);

/// Throws InputError if the op does not apply.
Type result_type(Op op, const Attributes& attributes, std::span<const Type> operands);

/// Throws InputError if no array can have the shape.
void check_extents(const Shape& shape);

/// The same for an array that the reference has to hold.
void check_shape(const Shape& shape);

/// Whether the reference never holds such an array, and only works out chosen elements of it.
bool is_huge(const Type& type);

/// Those whose result at a place depends only on their operands at that place.
constexpr bool is_elementwise(Op op) { return op <= Op::StopGradient || op == Op::Alias; }

/// Where slice_at and update_at start, if `size` elements are to fit into `extent`.
int64_t clamped_start(int64_t start, int64_t size, int64_t extent);

/// Calls `visit(key, field)` for each key=value attribute of the op. The printer, the parser and
/// the protocol all go through this.
template <class AttributesType, class Visit>
void visit_attributes(Op op, AttributesType& attributes, Visit visit) {
  const EnumSet<Key> keys = signature_of(op).keys;
  const auto offer = [&](Key key, const char* name, auto& field) {
    if (keys.has(key)) {
      visit(name, field);
    }
  };
  offer(Key::To, "to", attributes.dtype);
  offer(Key::Extents, "shape", attributes.shape);
  offer(Key::Axes, "axes", attributes.axes);
  offer(Key::Axis, "axis", attributes.axis);
  offer(Key::Start, "start", attributes.start);
  offer(Key::Stop, "stop", attributes.stop);
  offer(Key::Start, "step", attributes.step);
  offer(Key::Size, "size", attributes.size);
  offer(Key::Padding, "before", attributes.before);
  offer(Key::Padding, "after", attributes.after);
  offer(Key::With, "with", attributes.with);
  offer(Key::Weights, "weights", attributes.weights);
  offer(Key::Weights, "edge", attributes.edge);
}

}  // namespace gpufuzz
