#include "reference/smoothness.h"

#include <cmath>
#include <set>

#include "program/composites.h"
#include "reference/interpreter.h"

namespace gpufuzz {
namespace {

/// Two values count as tied unless they are this far apart, beyond their radii.
constexpr double kTieMargin = 1e-4;

bool tied(Ball left, Ball right) {
  return std::abs(left.value - right.value) <= left.radius + right.radius + kTieMargin;
}

/// Whether each extreme of a plain fold is taken by exactly one element.
bool has_single_extremes(const Array& operand, int64_t axis, const Array& result) {
  const AxisView view = view_along(operand.type.shape, axis);
  int64_t ties = 0;
  for (int64_t i = 0; i < operand.size(); ++i) {
    const int64_t line = i / (view.extent * view.inner) * view.inner + i % view.inner;
    ties += tied(operand.ball(i), result.ball(line)) ? 1 : 0;
  }
  return ties == result.size();
}

/// Whether a floor or a test for equality is about to change its result. Outside a body that is no
/// obstacle to a gradient, since all runtimes agree that it is zero.
bool jumps(const Compute& compute, std::span<const Array* const> operands) {
  const bool compares =
      (compute.op == Op::Eq || compute.op == Op::Ne) && operands[0] != operands[1];
  for (int64_t i = 0; (compares || compute.op == Op::Floor) && i < operands[0]->size(); ++i) {
    const Ball ball = operands[0]->ball(i);
    if (tied(ball, compares ? operands[1]->ball(i) : Ball{std::round(ball.value)})) {
      return true;
    }
  }
  return false;
}

/// Whether all of the body that varies with the operands is smooth, its comparisons included.
bool has_smooth_body(const Compute& composite, std::span<const Array* const> operands) {
  std::vector<Type> types;
  std::ranges::transform(operands, std::back_inserter(types), &Array::type);
  const Block body = body_of(composite.op, composite.attributes, types);
  Interpreter values({}, 0);
  std::set<Name> varying;
  for (size_t i = 0; i < operands.size(); ++i) {
    values.bind(body[i].as<Input>()->name, std::make_shared<const Array>(*operands[i]));
    varying.insert(body[i].as<Input>()->name);
  }
  for (const Statement& statement : std::span(body).subspan(operands.size())) {
    values.run(statement);
    const Compute& compute = *statement.as<Compute>();
    std::vector<const Array*> read;
    bool varies = false;
    for (const Name& name : compute.operands) {
      read.push_back(values[name].get());
      varies |= varying.contains(name) && is_float(read.back()->type.dtype);
    }
    if (varies && compute.op != Op::StopGradient) {
      varying.insert(compute.name);
      if (jumps(compute, read) || !is_smooth(compute, read, *values[compute.name])) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool is_smooth(const Compute& compute, std::span<const Array* const> operands,
               const Array& result) {
  if (!is_float(compute.subject)) {
    return true;
  }
  if (is_composite(compute.op)) {
    return has_smooth_body(compute, operands);
  }
  if (compute.attributes.with != Combiner::Add) {
    return compute.op == Op::Fold &&
           has_single_extremes(*operands[0], compute.attributes.axis, result);
  }
  if (signature_of(compute.op).kink != Kink::None) {
    for (int64_t i = 0; i < result.size(); ++i) {
      if (tied(operands[0]->ball(i), operands.size() > 1 ? operands[1]->ball(i) : Ball{})) {
        return false;
      }
    }
  }
  return compute.op != Op::Sort;
}

}  // namespace gpufuzz
