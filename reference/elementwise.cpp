#include <functional>

#include "reference/ball.h"
#include "reference/call.h"
#include "reference/exact.h"

namespace gpufuzz::rules {
namespace {

using Wide = __int128_t;

/// A unary op sees its operand on both sides.
template <class Function>
Array map_integers(const Call& call, Function function) {
  const Array& left = call[0];
  const Array& right = *call.operands.back();
  const IntegerRange range(call.compute.type.dtype);
  Array result(call.compute.type);
  if (is_narrow(left) && is_narrow(right)) {
    vectorised(
        [=, x = left.integers.data(), y = right.integers.data(), out = result.held<int64_t>()] {
          for (size_t i = 0; i < out.size(); ++i) {
            out[i] = range.wrap(function(x[i], y[i]));
          }
        });
    if (!kSigned.has(result.type.dtype) ||
        largest_magnitude(result) <= static_cast<double>(highest_of(result.type.dtype))) {
      return result;
    }
  }
  const bool all_known = left.radii.empty() && right.radii.empty();
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    if (all_known || left.radius(i) + right.radius(i) == 0) {
      result.integers[i] = range.fit(function(Wide{left.integers[i]}, Wide{right.integers[i]}));
    } else {
      result.set_radius(i, kUndetermined);
    }
  }
  return result;
}

template <class Function>
Array map_balls(const Call& call, Function function) {
  const Array& left = call[0];
  const Array& right = *call.operands.back();
  const Rounding rounding(call.compute.type.dtype, call.compute.op, call.accuracy);
  Array result(call.compute.type);
  const std::vector<double> zeros(left.radii.empty() || right.radii.empty() ? result.size() : 0);
  set_balls(result, [=, x = left.reals.data(), y = right.reals.data(),
                     x_radius = (left.radii.empty() ? zeros : left.radii).data(),
                     y_radius = (right.radii.empty() ? zeros : right.radii).data()](int64_t i) {
    return function(Ball{x[i], x_radius[i]}, Ball{y[i], y_radius[i]}, rounding);
  });
  return result;
}

template <class OnIntegers, class OnBalls>
Array map_numbers(const Call& call, OnIntegers on_integers, OnBalls on_balls) {
  return is_float(call.compute.subject) ? map_balls(call, on_balls)
                                        : map_integers(call, on_integers);
}

template <class Relation>
Array relate(const Call& call, Relation relation) {
  if (!is_float(call.compute.subject)) {
    return map_integers(call, relation);
  }
  Array result(call.compute.type);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    const Ball left = call[0].ball(i);
    const Ball right = call[1].ball(i);
    result.integers[i] = relation(left.value, right.value) ? 1 : 0;
    result.set_radius(i, comparable(left, right) ? 0 : kUndetermined);
  }
  return result;
}

Ball to_real(const Array& source, int64_t i, const Rounding& rounding) {
  if (source.radius(i) == kUndetermined) {
    return kUnknownBall;
  }
  const double value = source.as_double(i);
  const bool unchanged =
      is_float(source.type.dtype) || static_cast<Wide>(value) == source.integers[i];
  return unchanged ? rounding.convert({value, source.radius(i)}) : rounding.round(value, 0);
}

/// Nothing if it could go either way.
std::optional<int64_t> to_integer(const Array& source, int64_t i, DType dtype,
                                  const IntegerRange& range) {
  const Ball ball{source.as_double(i), source.radius(i)};
  if (dtype == DType::Bool) {
    return comparable(ball, {}) ? std::optional<int64_t>(ball.value != 0) : std::nullopt;
  }
  if (!is_float(source.type.dtype)) {
    if (ball.radius != 0 || range.contains(source.integers[i])) {
      return ball.radius == 0 ? std::optional(source.integers[i]) : std::nullopt;
    }
  } else if (std::abs(ball.value) + ball.radius < 0x1p62) {
    const auto low = static_cast<int64_t>(lower_end(ball));
    const auto high = static_cast<int64_t>(upper_end(ball));
    if (range.contains(low) && range.contains(high)) {
      return low == high ? std::optional(low) : std::nullopt;
    }
  }
  throw UndefinedBehaviour("a value may be out of the range of " + name_of(dtype));
}

}  // namespace

Array negate(const Call& call) {
  return map_numbers(
      call, [](auto x, auto) { return -x; },
      [](Ball x, Ball, const Rounding&) {
        return Ball{-x.value, x.radius};
      });
}

Array absolute(const Call& call) {
  return map_numbers(
      call, [](auto x, auto) { return x < 0 ? -x : x; },
      [](Ball x, Ball, const Rounding&) {
        return Ball{std::abs(x.value), x.radius};
      });
}

Array real_function(const Call& call) {
  static const std::map<Op, Ball (*)(Ball, const Rounding&)> functions{
      {Op::Floor, ball_floor}, {Op::Sqrt, ball_sqrt}, {Op::Exp, ball_exp},
      {Op::Log, ball_log},     {Op::Sin, ball_sin},   {Op::Cos, ball_cos},
      {Op::Tanh, ball_tanh},   {Op::Erf, ball_erf},   {Op::Atan, ball_atan}};
  const auto function = functions.at(call.compute.op);
  return map_balls(call, [&](Ball x, Ball, const Rounding& to) { return function(x, to); });
}

Array add(const Call& call) {
  return map_numbers(call, std::plus<>(),
                     [](Ball x, Ball y, const Rounding& to) { return ball_add(x, y, to); });
}

Array subtract(const Call& call) {
  return map_numbers(call, std::minus<>(), [](Ball x, Ball y, const Rounding& to) {
    return ball_add(x, {-y.value, y.radius}, to);
  });
}

Array multiply(const Call& call) {
  return map_numbers(call, std::multiplies<>(),
                     [](Ball x, Ball y, const Rounding& to) { return ball_multiply(x, y, to); });
}

Array divide(const Call& call) {
  if (is_float(call.compute.subject)) {
    return map_balls(call, ball_divide);
  }
  if (std::ranges::count(call[1].radii, kUndetermined) > 0) {
    throw UndefinedBehaviour("a divisor is undetermined, so it may be zero");
  }
  const bool remainder = call.compute.op == Op::Rem;
  const int64_t lowest = lowest_of(call.compute.subject);
  return map_integers(call, [&](int64_t x, int64_t y) {
    if (y == 0 || (y == -1 && x == lowest)) {
      throw UndefinedBehaviour(y == 0 ? "an integer is divided by zero" : "a division overflows");
    }
    return remainder ? x % y : x / y;
  });
}

Array extreme(const Call& call) {
  const bool larger = call.compute.op == Op::Max;
  return map_numbers(
      call, [=](int64_t x, int64_t y) { return larger ? std::max(x, y) : std::min(x, y); },
      [sign = larger ? 1.0 : -1.0](Ball x, Ball y, const Rounding&) {
        return ball_extreme(x, y, sign);
      });
}

Array bitwise(const Call& call) {
  switch (call.compute.op) {
    case Op::And:
      return map_integers(call, std::bit_and<>());
    case Op::Or:
      return map_integers(call, std::bit_or<>());
    case Op::Xor:
      return map_integers(call, std::bit_xor<>());
    default:
      return map_integers(call, [](int64_t x, int64_t) { return ~x; });
  }
}

Array compare(const Call& call) {
  switch (call.compute.op) {
    case Op::Eq:
      return relate(call, std::equal_to<>());
    case Op::Ne:
      return relate(call, std::not_equal_to<>());
    case Op::Lt:
      return relate(call, std::less<>());
    case Op::Le:
      return relate(call, std::less_equal<>());
    case Op::Gt:
      return relate(call, std::greater<>());
    default:
      return relate(call, std::greater_equal<>());
  }
}

Array select(const Call& call) {
  Array result(call.compute.type);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    result.copy_element(i, call[call[0].integers[i] != 0 ? 1 : 2], i);
    if (call[0].radius(i) == 0) {
      continue;
    }
    if (is_float(result.type.dtype)) {
      result.set(i, ball_hull(call[1].ball(i), call[2].ball(i)));
    } else {
      const bool alike = call[1].integers[i] == call[2].integers[i];
      result.set_radius(i, alike ? call[1].radius(i) + call[2].radius(i) : kUndetermined);
    }
  }
  return result;
}

Array cast(const Call& call) {
  const DType dtype = call.compute.type.dtype;
  const Rounding rounding(dtype, Op::Cast, call.accuracy);
  const IntegerRange range(dtype);
  Array result(call.compute.type);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    if (is_float(dtype)) {
      result.set(i, to_real(call[0], i, rounding));
    } else if (const auto integer = to_integer(call[0], i, dtype, range)) {
      result.integers[i] = *integer;
    } else {
      result.set_radius(i, kUndetermined);
    }
  }
  return result;
}

}  // namespace gpufuzz::rules
