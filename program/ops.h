#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "program/types.h"

namespace gpufuzz {

/// The core ops, which the reference evaluates itself. The composites of composites.h take the
/// values that follow, and are known by their names alone.
// clang-format off
enum class Op : uint8_t {
  Neg, Abs, Floor, Sqrt, Exp, Log, Sin, Cos, Tanh, Erf, Atan, Not,
  Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor,
  Eq, Ne, Lt, Le, Gt, Ge,
  Select, Cast, StopGradient, Fill, Iota,
  Reshape, Transpose, Broadcast, Slice, Reverse, Concat, Pad,
  Fold, Scan, FoldSegments, ScanSegments, Gather, ScatterAdd, Stencil, Matmul,
  Alias, Update, SliceAt, UpdateAt, Sort, Fft, Gradient,
  FirstComposite,
};
// clang-format on

constexpr bool is_composite(Op op) { return op >= Op::FirstComposite; }

std::span<const std::string_view> op_names();

template <>
struct Spelling<Op> {
  static constexpr std::string_view kWhat = "op";
  struct Names {
    static size_t size() { return op_names().size(); }
    static auto begin() { return op_names().begin(); }
    static auto end() { return op_names().end(); }
    std::string_view operator[](size_t i) const { return op_names()[i]; }
  };
  static constexpr Names kNames{};
};

template <>
inline constexpr size_t kEnumCapacity<Op> = 256;
using Ops = EnumSet<Op>;

/// Whether a table has one row for each core op, in order. Every table of ops asserts this.
template <class Table>
constexpr bool covers_every_op(const Table& table) {
  for (size_t i = 0; i < std::size(table); ++i) {
    if (table[i].op != static_cast<Op>(i)) {
      return false;
    }
  }
  return std::size(table) == static_cast<size_t>(Op::FirstComposite);
}

/// How a fold or a scan combines elements.
enum class Combiner : uint8_t { Add, Min, Max };
template <>
struct Spelling<Combiner> {
  static constexpr std::string_view kWhat = "combiner";
  static constexpr auto kNames = spelled("add", "min", "max");
};

/// What a stencil reads beyond the ends of its axis. Only stencil2d mirrors.
enum class Edge : uint8_t { Zero, Clamp, Wrap, Mirror };
template <>
struct Spelling<Edge> {
  static constexpr std::string_view kWhat = "edge";
  static constexpr auto kNames = spelled("zero", "clamp", "wrap", "mirror");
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
  int64_t shift = 0;
  int64_t margin = 0;
  Combiner with = Combiner::Add;
  std::vector<int64_t> weights;
  Edge edge = Edge::Zero;

  bool operator==(const Attributes&) const = default;
};

/// Groups of attributes that are written as key=value.
// clang-format off
enum class Key : uint8_t {
  To, Extents, Axes, Axis, Start, Stop, Step, Size, Padding, Shift, Margin, With, Weights,
};
// clang-format on

/// Which elements of its operands an element of an op's result depends on.
enum class Form : uint8_t {
  Elementwise,    ///< Those at its own place.
  Source,         ///< None.
  View,           ///< One, which a runtime can find by changing strides.
  Rearrangement,  ///< One, or it is a constant.
  Line,           ///< Those of a line along an axis.
  Many,
};

/// What an op does to floats.
enum class Arithmetic : uint8_t {
  Passes,       ///< Nothing, or it changes signs. A compiler sees through it.
  Plain,        ///< It rounds at most once.
  Sum,          ///< It adds many elements in any order, unless `with` says otherwise.
  Approximate,  ///< Its results are hardly ever exact.
};

/// How much of its operands an op's result gives away.
enum class Shows : uint8_t { All, Part };

/// Where an op has no derivative.
enum class Kink : uint8_t { None, AtZero, AtTies };

/// The operand that says where to read or write.
enum class Indices : uint8_t { None, Second, Third };

/// All that is declared of an op. The constructor is there so that no trait can be left out.
struct OpSignature {
  using TypeRule = Type (*)(const Attributes&, std::span<const Type>);

  constexpr OpSignature(Op its_op, std::string_view its_name, size_t its_arity, DTypes its_dtypes,
                        EnumSet<Key> its_keys, TypeRule its_result, Form its_form,
                        Arithmetic its_arithmetic, Shows its_shows, Kink its_kink,
                        Indices its_indices)
      : op(its_op),
        name(its_name),
        arity(its_arity),
        dtypes(its_dtypes),
        keys(its_keys),
        result(its_result),
        form(its_form),
        arithmetic(its_arithmetic),
        shows(its_shows),
        kink(its_kink),
        indices(its_indices) {}

  Op op;
  std::string_view name;
  size_t arity;
  DTypes dtypes;  ///< Allowed for its subject.
  EnumSet<Key> keys;
  TypeRule result;  ///< Null for a composite, whose body gives the type.
  Form form;
  Arithmetic arithmetic;
  Shows shows;
  Kink kink;
  Indices indices;
};
const OpSignature& signature_of(Op op);

Ops core_ops();

/// The core ops that have a trait.
Ops core_ops(Form form);

/// Whether a runtime is likely to launch several kernels for it, with a work area between them.
bool takes_several_kernels(Op op);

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

inline bool is_elementwise(Op op) { return signature_of(op).form == Form::Elementwise; }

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
  offer(Key::Step, "step", attributes.step);
  offer(Key::Size, "size", attributes.size);
  offer(Key::Padding, "before", attributes.before);
  offer(Key::Padding, "after", attributes.after);
  offer(Key::Shift, "shift", attributes.shift);
  offer(Key::Margin, "margin", attributes.margin);
  offer(Key::With, "with", attributes.with);
  offer(Key::Weights, "weights", attributes.weights);
  offer(Key::Weights, "edge", attributes.edge);
}

}  // namespace gpufuzz
