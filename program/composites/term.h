#pragma once

#include <vector>

#include "program/composites.h"
#include "program/requirements.h"

// The language in which bodies are written. Each operation on a Term appends core statements.
namespace gpufuzz {

struct Term {
  Emitter* out;
  Name name;

  Type type() const { return out->type_of(name); }
  int64_t rank() const { return type().rank(); }
  /// Throws InputError if there is no such axis.
  int64_t extent(int64_t axis) const { return extent_along(type().shape, axis); }

  /// Applies a core op with this as its first operand.
  Term operator()(Op op, const std::vector<Term>& others = {}, Attributes attributes = {}) const;
  /// An array of this type, full of `value`.
  Term filled(double value) const;
  /// An i64 array of this shape that holds each element's position along the axis.
  Term positions(int64_t axis) const;
  /// The i64 numbers from 0 to below `count`.
  Term range(int64_t count) const;

  Term to(DType dtype) const { return (*this)(Op::Cast, {}, {.dtype = dtype}); }
  Term reshaped(Shape shape) const { return (*this)(Op::Reshape, {}, {.shape = std::move(shape)}); }
  Term permuted(Shape axes) const { return (*this)(Op::Transpose, {}, {.axes = std::move(axes)}); }
  /// With its last two axes swapped.
  Term transposed() const;
  /// Its axes become the `axes` of an array of that shape.
  Term spread(Shape shape, Shape axes) const;
  /// Along a new axis at `axis`.
  Term repeated(int64_t axis, int64_t count) const;
  Term part(int64_t axis, int64_t start, int64_t stop, int64_t step = 1) const;
  Term taken(const Term& indices, int64_t axis) const;
  Term folded(int64_t axis, Combiner with = Combiner::Add) const;
  /// The fold along an axis, repeated along it again.
  Term folded_in_place(int64_t axis, Combiner with = Combiner::Add) const;
  /// With the `axes` moved to the end and made one.
  Term merged(const Shape& axes) const;
  /// With the start of each window along the axis, and the places in a window on a new last axis.
  Term windows(int64_t axis, int64_t size, int64_t step) const;
};

/// An operand that may be written as a number, which then takes the other operand's type.
struct TermOrNumber {
  TermOrNumber(Term given) : term(std::move(given)) {}  // NOLINT(google-explicit-constructor)
  TermOrNumber(double given) : number(given) {}         // NOLINT(google-explicit-constructor)

  std::optional<Term> term;
  double number = 0;
};

Term apply_to_pair(Op op, const TermOrNumber& left, const TermOrNumber& right);

/// A body's operands and attributes.
struct BodyCall {
  Term x;
  Term y;
  Term z;
  Term w;
  const Attributes& given;
};

namespace bodies {

using Operand = const TermOrNumber&;

inline Term operator+(Operand a, Operand b) { return apply_to_pair(Op::Add, a, b); }
inline Term operator-(Operand a, Operand b) { return apply_to_pair(Op::Sub, a, b); }
inline Term operator*(Operand a, Operand b) { return apply_to_pair(Op::Mul, a, b); }
inline Term operator/(Operand a, Operand b) { return apply_to_pair(Op::Div, a, b); }
inline Term operator%(Operand a, Operand b) { return apply_to_pair(Op::Rem, a, b); }
inline Term operator&(Operand a, Operand b) { return apply_to_pair(Op::And, a, b); }
inline Term operator|(Operand a, Operand b) { return apply_to_pair(Op::Or, a, b); }
inline Term operator<(Operand a, Operand b) { return apply_to_pair(Op::Lt, a, b); }
inline Term operator<=(Operand a, Operand b) { return apply_to_pair(Op::Le, a, b); }
inline Term operator>(Operand a, Operand b) { return apply_to_pair(Op::Gt, a, b); }
inline Term operator>=(Operand a, Operand b) { return apply_to_pair(Op::Ge, a, b); }
inline Term equal(Operand a, Operand b) { return apply_to_pair(Op::Eq, a, b); }
inline Term differ(Operand a, Operand b) { return apply_to_pair(Op::Ne, a, b); }
inline Term min(Operand a, Operand b) { return apply_to_pair(Op::Min, a, b); }
inline Term max(Operand a, Operand b) { return apply_to_pair(Op::Max, a, b); }
inline Term operator-(const Term& a) { return a(Op::Neg); }
inline Term abs(const Term& a) { return a(Op::Abs); }
inline Term floor(const Term& a) { return a(Op::Floor); }
inline Term sqrt(const Term& a) { return a(Op::Sqrt); }
inline Term exp(const Term& a) { return a(Op::Exp); }
inline Term log(const Term& a) { return a(Op::Log); }
inline Term square(const Term& a) { return a * a; }
/// Unlike a != a, this is determined for a value that has a radius.
inline Term is_nan(const Term& a) {
  return is_float(a.type().dtype) ? (a <= HUGE_VAL)(Op::Not) : differ(a, a);
}
inline Term constant(const Term& a) { return a(Op::StopGradient); }
inline Term matmul(const Term& a, const Term& b) { return a(Op::Matmul, {b}); }
/// At least one of the choices is a Term.
Term select(const Term& condition, Operand if_true, Operand if_false);

// The allowances; see docs/oracle.md.
constexpr Allowance kAsItsBody{0, false, 0, true};
constexpr Allowance kIfFinite{0, false, 0, false};
constexpr Allowance kFunction{2, false, 6, false};
constexpr Allowance kStable{4, true, 6, false};
constexpr Allowance kAttention{4, true, 6, false, false, 2};
constexpr Allowance kAnyTiedIndex{0, false, 0, true, true};

/// `near`, unless its rank is outside these bounds or it is empty; then a small type within them.
Type of_rank(Random& random, const Type& near, int64_t lowest, int64_t highest = 4);
int64_t draw_axis(Random& random, const Type& type);

/// Operands of one type.
template <size_t Arity>
Suggestion suggest_alike(Random& /*random*/, const Type& near) {
  return {std::vector<Suggestion::Operand>(Arity, {near})};
}

/// The same with an axis.
template <size_t Arity>
Suggestion suggest_axis(Random& random, const Type& near) {
  const Type type = of_rank(random, near, 1);
  return {std::vector<Suggestion::Operand>(Arity, {type}), {.axis = draw_axis(random, type)}};
}

using Calling = Composite::Calling;
constexpr Calling kAlongAnAxis{1, {Key::Axis}, Form::Line, Indices::None, suggest_axis<1>};

// The rows, by the file that holds them.
std::vector<Composite> elementwise();
std::vector<Composite> reductions();
std::vector<Composite> layers();
std::vector<Composite> layouts();

}  // namespace bodies
}  // namespace gpufuzz
