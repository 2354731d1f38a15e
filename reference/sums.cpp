#include <numeric>

#include "reference/accumulators.h"
#include "reference/exact.h"

namespace gpufuzz::rules {
namespace {

/// Calls `body(result, empty)` with an empty sum of the op's element type.
template <class Body>
Array with_sum(const Call& call, Body body) {
  Array result(call.compute.type);
  const DType dtype = result.type.dtype;
  if (!is_float(dtype)) {
    body(result, IntegerSum(dtype));
    return result;
  }
  const bool wide = is_half(dtype) && call.accuracy.wide_sums.has(call.compute.op);
  const Rounding adding(wide ? traits_of(dtype).computed_in : dtype, call.compute.op,
                        call.accuracy);
  const Rounding storing(dtype, Op::Cast, call.accuracy);
  body(result, RealSum(adding, wide && call.accuracy.rounded_products ? storing : adding));
  for (int64_t i = 0; wide && i < result.size(); ++i) {
    result.set(i, storing.convert(result.ball(i)));
  }
  return result;
}

/// The same, with the accumulator that the op's `with` names.
template <class Body>
Array with_combiner(const Call& call, Body body) {
  const bool adds = call.attributes().with == Combiner::Add;
  const auto terms = static_cast<double>(call[0].type.shape[call.attributes().axis]);
  if (adds && !sums_are_exact(call[0], terms)) {
    return with_sum(call, body);
  }
  Array result(call.compute.type);
  if (!adds) {
    body(result, Extreme(call.attributes().with == Combiner::Max));
  } else if (is_float(result.type.dtype)) {
    body(result, PlainSum<double>(result.type.dtype));
  } else {
    body(result, PlainSum<int64_t>(result.type.dtype));
  }
  return result;
}

/// A plain fold or scan has one segment.
std::vector<int64_t> segment_lengths(const Call& call, int64_t extent) {
  if (call.operands.size() == 1) {
    return {extent};
  }
  const auto& lengths = checked_indices(call[1], extent + 1);
  if (std::reduce(lengths.begin(), lengths.end()) != extent) {
    throw UndefinedBehaviour("the segment lengths do not add up to " + std::to_string(extent));
  }
  return lengths;
}

/// Calls `visit(outer, inner)` for each line of elements along an axis.
template <class Visit>
void for_each_line(const AxisView& view, Visit visit) {
  for (int64_t outer = 0; outer < view.outer; ++outer) {
    for (int64_t inner = 0; inner < view.inner; ++inner) {
      visit(outer, inner);
    }
  }
}

Array combine_segments(const Call& call, bool running) {
  const AxisView view = view_along(call[0].type.shape, call.attributes().axis);
  const std::vector<int64_t> lengths = segment_lengths(call, view.extent);
  const AxisView totals{view.outer, std::ssize(lengths), view.inner};
  return with_combiner(call, [&](Array& result, const auto& empty) {
    for_each_line(view, [&](int64_t outer, int64_t inner) {
      int64_t position = 0;
      for (int64_t segment = 0; segment < totals.extent; ++segment) {
        auto accumulator = empty;
        for (const int64_t end = position + lengths[segment]; position < end; ++position) {
          accumulator.take(call[0], view.at(outer, position, inner));
          if (running) {
            accumulator.write(result, view.at(outer, position, inner));
          }
        }
        if (!running) {
          accumulator.write(result, totals.at(outer, segment, inner));
        }
      }
    });
  });
}

/// The position that a stencil reads for one that may lie past an end; -1 for a zero.
int64_t position_within(int64_t position, int64_t extent, Edge edge) {
  if (0 <= position && position < extent) {
    return position;
  }
  if (edge == Edge::Clamp) {
    return position < 0 ? 0 : extent - 1;
  }
  return edge == Edge::Wrap ? (position % extent + extent) % extent : -1;
}

/// For terms whose sums are known to be exact. It goes tap by tap, in runs that are contiguous.
template <class T>
Array plain_stencil(const Call& call, const AxisView& view) {
  const Attributes& given = call.attributes();
  Array result(call.compute.type);
  const int64_t width = std::ssize(given.weights);
  for (int64_t outer = 0; outer < view.outer; ++outer) {
    for (int64_t tap = 0; tap < width; ++tap) {
      for (int64_t centre = 0, run = 1; centre < view.extent; centre += run) {
        const int64_t wanted = centre + tap - width / 2;
        const int64_t from = position_within(wanted, view.extent, given.edge);
        run = from == wanted && from >= 0 ? view.extent - std::max(centre, from) : 1;
        if (from < 0) {
          continue;
        }
        vectorised([weight = static_cast<T>(given.weights[tap]),
                    terms = call[0].held<T>().data() + view.at(outer, from, 0),
                    sums = result.held<T>().subspan(view.at(outer, centre, 0), run * view.inner)] {
          for (size_t i = 0; i < sums.size(); ++i) {
            sums[i] += weight * terms[i];
          }
        });
      }
    }
  }
  return result;
}

}  // namespace

Array fold(const Call& call) { return combine_segments(call, false); }

Array scan(const Call& call) { return combine_segments(call, true); }

Array scatter_add(const Call& call) {
  const AxisView view = view_along(call[0].type.shape, call.attributes().axis);
  const auto& indices = checked_indices(call[1], view.extent);
  const AxisView updates{view.outer, std::ssize(indices), view.inner};
  return with_sum(call, [&](Array& result, const auto& empty) {
    std::vector sums(view.extent, empty);
    for_each_line(view, [&](int64_t outer, int64_t inner) {
      for (int64_t i = 0; i < updates.extent; ++i) {
        sums[indices[i]].take(call[2], updates.at(outer, i, inner));
      }
      for (int64_t i = 0; i < view.extent; ++i) {
        sums[i].take(call[0], view.at(outer, i, inner));
        sums[i].write(result, view.at(outer, i, inner));
        sums[i] = empty;
      }
    });
  });
}

Array stencil(const Call& call) {
  const Attributes& given = call.attributes();
  const AxisView view = view_along(call[0].type.shape, given.axis);
  double weight = 0;
  for (const int64_t each : given.weights) {
    weight += std::abs(static_cast<double>(each));
  }
  if (sums_are_exact(call[0], weight)) {
    return is_float(call.compute.subject) ? plain_stencil<double>(call, view)
                                          : plain_stencil<int64_t>(call, view);
  }
  const int64_t width = std::ssize(given.weights);
  Array weights({call.compute.subject, {width}});
  std::copy_n(given.weights.begin(), weights.integers.size(), weights.integers.begin());
  std::copy_n(given.weights.begin(), weights.reals.size(), weights.reals.begin());
  return with_sum(call, [&](Array& result, const auto& empty) {
    for_each_line(view, [&](int64_t outer, int64_t inner) {
      for (int64_t centre = 0; centre < view.extent; ++centre) {
        auto sum = empty;
        for (int64_t tap = 0; tap < width; ++tap) {
          const int64_t from = position_within(centre + tap - width / 2, view.extent, given.edge);
          if (from >= 0) {
            sum.take_product(call[0], view.at(outer, from, inner), weights, tap);
          }
        }
        sum.write(result, view.at(outer, centre, inner));
      }
    });
  });
}

Array matmul(const Call& call) {
  const int64_t row_axis = call[0].type.rank() - 2;
  const AxisView left = view_along(call[0].type.shape, row_axis);
  const AxisView right = view_along(call[1].type.shape, row_axis);
  const AxisView product{left.outer, left.extent, right.inner};
  return with_sum(call, [&](Array& result, const auto& empty) {
    for_each_line(product, [&](int64_t batch, int64_t column) {
      for (int64_t row = 0; row < product.extent; ++row) {
        auto sum = empty;
        for (int64_t k = 0; k < left.inner; ++k) {
          sum.take_product(call[0], left.at(batch, row, k), call[1], right.at(batch, k, column));
        }
        sum.write(result, product.at(batch, row, column));
      }
    });
  });
}

}  // namespace gpufuzz::rules
