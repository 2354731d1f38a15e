#include <array>

#include "program/case_limits.h"
#include "reference/ball.h"
#include "reference/call.h"

namespace gpufuzz::rules {
namespace {

/// The element of an operand at a position along the axis; without an array, zero.
struct Source {
  const Array* array = nullptr;
  int64_t position = 0;
};

/// A result in which each position along the axis is a copy of the one that `source_of` names.
template <class SourceOf>
Array rearrange(const Call& call, SourceOf source_of) {
  Array result(call.compute.type);
  const int64_t axis = call.attributes().axis;
  const AxisView view = view_along(result.type.shape, axis);
  for (int64_t outer = 0; outer < view.outer; ++outer) {
    for (int64_t position = 0; position < view.extent; ++position) {
      const Source source = source_of(position);
      if (source.array == nullptr) {
        continue;
      }
      const AxisView from{view.outer, source.array->type.shape[axis], view.inner};
      for (int64_t inner = 0; inner < view.inner; ++inner) {
        result.copy_element(view.at(outer, position, inner), *source.array,
                            from.at(outer, source.position, inner));
      }
    }
  }
  return result;
}

/// A result for which a step along axis i is a step of `strides[i]` in the operand.
Array restride(const Call& call, const std::array<int64_t, limits::kRank>& strides) {
  Array result(call.compute.type);
  Shape shape = result.type.shape;
  shape.resize(limits::kRank, 1);
  std::array<int64_t, limits::kRank> index{};
  int64_t from = 0;
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    result.copy_element(i, call[0], from);
    for (int64_t axis = result.type.rank() - 1; axis >= 0; --axis) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) {
        break;
      }
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

}  // namespace

Array copy(const Call& call) {
  Array result = call[0];
  result.type = call.compute.type;
  return result;
}

Array fill(const Call& call) {
  Array result(call.compute.type);
  const Number value = call.attributes().value;
  const Ball ball = Rounding(result.type.dtype, Op::Fill, call.accuracy).given(value.real);
  std::ranges::fill(result.integers, value.integer);
  std::ranges::fill(result.reals, ball.value);
  result.radii.assign(ball.radius == 0 ? 0 : result.size(), ball.radius);
  return result;
}

Array iota(const Call& call) {
  Array result(call.compute.type);
  const AxisView view = view_along(result.type.shape, call.attributes().axis);
  const Rounding rounding(result.type.dtype, Op::Iota, call.accuracy);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    const int64_t position = i / view.inner % view.extent;
    if (is_float(result.type.dtype)) {
      result.set(i, ball_of_index(position, rounding));
    } else {
      result.integers[i] = position;
    }
  }
  return result;
}

Array transpose(const Call& call) {
  std::array<int64_t, limits::kRank> strides{};
  for (size_t i = 0; i < call.attributes().axes.size(); ++i) {
    strides[i] = view_along(call[0].type.shape, call.attributes().axes[i]).inner;
  }
  return restride(call, strides);
}

Array broadcast(const Call& call) {
  std::array<int64_t, limits::kRank> strides{};
  for (int64_t i = 0; i < call[0].type.rank(); ++i) {
    strides[call.attributes().axes[i]] = view_along(call[0].type.shape, i).inner;
  }
  return restride(call, strides);
}

Array slice(const Call& call) {
  const Attributes& range = call.attributes();
  return rearrange(call, [&](int64_t i) { return Source{&call[0], range.start + i * range.step}; });
}

Array reverse(const Call& call) {
  const int64_t last = call[0].type.shape[call.attributes().axis] - 1;
  return rearrange(call, [&](int64_t i) { return Source{&call[0], last - i}; });
}

Array concat(const Call& call) {
  const int64_t seam = call[0].type.shape[call.attributes().axis];
  return rearrange(call, [&](int64_t i) {
    return i < seam ? Source{&call[0], i} : Source{&call[1], i - seam};
  });
}

Array pad(const Call& call) {
  const int64_t extent = call[0].type.shape[call.attributes().axis];
  return rearrange(call, [&](int64_t i) {
    const int64_t position = i - call.attributes().before;
    return 0 <= position && position < extent ? Source{&call[0], position} : Source{};
  });
}

Array gather(const Call& call) {
  const auto& indices = checked_indices(call[1], call[0].type.shape[call.attributes().axis]);
  return rearrange(call, [&](int64_t i) { return Source{&call[0], indices[i]}; });
}

Array slice_at(const Call& call) {
  const int64_t start = start_of(call.compute, &call[1], call.attributes().size,
                                 call[0].type.shape[call.attributes().axis]);
  return rearrange(call, [&](int64_t i) { return Source{&call[0], start + i}; });
}

Array update(const Call& call) {
  const int64_t step = call.attributes().step;
  const int64_t count = call[1].type.shape[call.attributes().axis];
  const int64_t start = start_of(call.compute, call.operands.back().get(), count,
                                 call[0].type.shape[call.attributes().axis]);
  return rearrange(call, [&](int64_t i) {
    const bool replaced = i >= start && (i - start) % step == 0 && (i - start) / step < count;
    return replaced ? Source{&call[1], (i - start) / step} : Source{&call[0], i};
  });
}

/// Moving each element by at most r moves each place of the sorted line by at most r.
Array sort(const Call& call) {
  const Array& x = call[0];
  const AxisView view = view_along(x.type.shape, call.attributes().axis);
  const auto before = [&](int64_t i, int64_t j) {
    return x.reals.empty() ? x.integers[i] < x.integers[j]
                           : !std::isnan(x.reals[i]) && !(x.reals[i] >= x.reals[j]);
  };
  Array result(x.type);
  std::vector<int64_t> line(view.extent);
  for (int64_t n = 0; n < view.outer * view.inner; ++n) {
    const auto place = [&](int64_t i) { return view.at(n / view.inner, i, n % view.inner); };
    double radius = 0;
    for (int64_t i = 0; i < view.extent; ++i) {
      radius = std::max(radius, x.radius(line[i] = place(i)));
    }
    std::ranges::sort(line, before);
    for (int64_t i = 0; i < view.extent; ++i) {
      result.copy_element(place(i), x, line[i]);
      const Ball own = x.reals.empty() ? Ball() : x.ball(line[i]);
      result.set_radius(place(i), radius + flushed_tie(own, own));
    }
  }
  return result;
}

}  // namespace gpufuzz::rules
