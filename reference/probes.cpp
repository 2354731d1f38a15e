#include "reference/probes.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "program/case_limits.h"
#include "reference/accumulators.h"

namespace gpufuzz {
namespace {

/// Flat, row-major.
using Places = std::vector<int64_t>;

class Prober {
 public:
  Prober(const Definitions& huge, const Values& values, const Accuracy& accuracy)
      : huge_(huge), values_(values), accuracy_(accuracy) {}

  Array elements(const Compute& compute, const Places& places) const {
    Compute flat = compute;
    flat.type.shape = {std::ssize(places)};
    if (is_elementwise(compute.op) || compute.op == Op::Reshape || compute.op == Op::Fill) {
      std::vector<SharedArray> operands;
      for (const Name& name : compute.operands) {
        operands.push_back(std::make_shared<const Array>(elements(name, places)));
      }
      return evaluate_op({flat, operands, accuracy_});
    }
    Array result(flat.type);
    if (compute.op == Op::Iota) {
      const AxisView view = view_along(compute.type.shape, compute.attributes.axis);
      const Rounding rounding(compute.type.dtype, Op::Iota, accuracy_);
      for (int64_t i = 0; i < result.size(); ++i) {
        const int64_t index = places[i] / view.inner % view.extent;
        if (is_float(compute.type.dtype)) {
          result.set(i, ball_of_index(index, rounding));
        } else {
          result.integers[i] = index;
        }
      }
    } else if (compute.op == Op::Fold || compute.op == Op::Scan) {
      combine(compute, places, result);
    } else {
      move(compute, places, result);
    }
    return result;
  }

 private:
  /// Where an element is copied from. An operand that the op lacks stands for a zero.
  struct Origin {
    size_t operand;
    int64_t place;
  };

  const Type& type_of(const Name& name) const {
    return huge_.contains(name) ? huge_.at(name).type : values_.at(name)->type;
  }

  Array elements(const Name& name, const Places& places) const {
    if (huge_.contains(name)) {
      return elements(huge_.at(name), places);
    }
    Array result({type_of(name).dtype, {std::ssize(places)}});
    for (int64_t i = 0; i < result.size(); ++i) {
      result.copy_element(i, *values_.at(name), places[i]);
    }
    return result;
  }

  int64_t extent_of(const Compute& compute, size_t operand) const {
    return type_of(compute.operands[operand]).shape[compute.attributes.axis];
  }

  int64_t window_start(const Compute& compute, int64_t size) const {
    const auto last = values_.find(compute.operands.back());
    return start_of(compute, last == values_.end() ? nullptr : last->second.get(), size,
                    extent_of(compute, 0));
  }

  /// The same as origin(), for positions along the op's axis.
  Origin origin_along(const Compute& compute, int64_t at) const {
    const Attributes& given = compute.attributes;
    const int64_t extent = extent_of(compute, 0);
    switch (compute.op) {
      case Op::Slice:
      case Op::SliceAt:
        return {0, window_start(compute, given.size) + at * given.step};
      case Op::Reverse:
        return {0, extent - 1 - at};
      case Op::Gather:
        return {0, values_.at(compute.operands[1])->integers[at]};
      case Op::Concat:
      case Op::Pad:
        at -= given.before;
        return at >= 0 && at < extent ? Origin{0, at} : Origin{1, at - extent};
      default: {
        const int64_t count = extent_of(compute, 1);
        const int64_t past = at - window_start(compute, count);
        const bool replaced = past >= 0 && past % given.step == 0 && past / given.step < count;
        return replaced ? Origin{1, past / given.step} : Origin{0, at};
      }
    }
  }

  Origin origin(const Compute& compute, int64_t place) const {
    const Attributes& given = compute.attributes;
    if (compute.op == Op::Transpose || compute.op == Op::Broadcast) {
      const Shape& from = type_of(compute.operands[0]).shape;
      int64_t source = 0;
      for (int64_t i = 0; i < std::ssize(from); ++i) {
        const bool turns = compute.op == Op::Transpose;
        const AxisView view = view_along(compute.type.shape, turns ? i : given.axes[i]);
        source +=
            place / view.inner % view.extent * view_along(from, turns ? given.axes[i] : i).inner;
      }
      return {0, source};
    }
    const AxisView view = view_along(compute.type.shape, given.axis);
    Origin found = origin_along(compute, place / view.inner % view.extent);
    if (found.operand < compute.operands.size()) {
      const AxisView from{view.outer, extent_of(compute, found.operand), view.inner};
      found.place = from.at(place / view.inner / view.extent, found.place, place % view.inner);
    }
    return found;
  }

  void move(const Compute& compute, const Places& places, Array& result) const {
    if (compute.op == Op::Gather) {
      checked_indices(*values_.at(compute.operands[1]), extent_of(compute, 0));
    }
    std::array<Places, 2> sources;
    std::array<Places, 2> targets;
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      const Origin found = origin(compute, places[i]);
      sources[found.operand].push_back(found.place);
      targets[found.operand].push_back(i);
    }
    for (size_t k = 0; k < std::min(sources.size(), compute.operands.size()); ++k) {
      const Array part = elements(compute.operands[k], sources[k]);
      for (int64_t i = 0; i < part.size(); ++i) {
        result.copy_element(targets[k][i], part, i);
      }
    }
  }

  /// For an array of rank 1: places between which its elements stay the same, both ends included.
  std::set<int64_t> changes(const Name& name) const {
    const Type& type = type_of(name);
    std::set<int64_t> found{0, type.elements()};
    if (huge_.contains(name) && type.rank() == 1) {
      add_changes(huge_.at(name), found);
    } else {
      for (int64_t i = 0; i < std::min(type.elements(), limits::kStretches + 1); ++i) {
        found.insert(i);
      }
    }
    return std::ssize(found) <= limits::kStretches + 1 ? found : throw too_varied();
  }

  void add_changes(const Compute& compute, std::set<int64_t>& found) const {
    const auto add = [&](size_t operand, int64_t offset, int64_t sign) {
      for (const int64_t place : changes(compute.operands[operand])) {
        found.insert(std::clamp<int64_t>(offset + sign * place, 0, compute.type.elements()));
      }
    };
    const Op op = compute.op;
    if (is_elementwise(op) || op == Op::Fill || op == Op::Broadcast) {
      for (size_t i = 0; i < compute.operands.size(); ++i) {
        add(i, 0, 1);
      }
    } else if (op == Op::Reverse) {
      add(0, extent_of(compute, 0), -1);
    } else if (op == Op::Pad) {
      add(0, compute.attributes.before, 1);
    } else if (Ops{Op::Concat, Op::Update, Op::UpdateAt}.has(op) && compute.attributes.step == 1) {
      add(0, 0, 1);
      add(1,
          op == Op::Concat ? extent_of(compute, 0) : window_start(compute, extent_of(compute, 1)),
          1);
    } else {
      throw too_varied();
    }
  }

  static UndefinedBehaviour too_varied() {
    return UndefinedBehaviour(
        "a huge array that is folded or scanned must be made of at most 1,024 stretches of equal "
        "elements");
  }

  /// Zeros add nothing, and a minimum or a maximum needs one element of each stretch. Billions of
  /// other terms leave a sum undetermined, so no more than a limit are added up.
  void combine_reals(const Compute& compute, const Places& places, const std::set<int64_t>& edges,
                     const Array& stretches, Array& result) const {
    const Rounding rounding(compute.type.dtype, compute.op, accuracy_);
    const Places bounds(edges.begin(), edges.end());
    for (int64_t i = 0; i < result.size(); ++i) {
      const int64_t end = compute.op == Op::Fold ? bounds.back() : places[i] + 1;
      RealSum sum(rounding, rounding);
      Extreme extreme(compute.attributes.with == Combiner::Max);
      int64_t terms = 0;
      for (int64_t k = 0; bounds[k] < end; ++k) {
        extreme.take(stretches, k);
        const bool is_zero = stretches.reals[k] == 0 && stretches.radius(k) == 0;
        int64_t left = is_zero ? 0 : std::min(bounds[k + 1], end) - bounds[k];
        for (terms += left; terms <= limits::kStretches && left > 0; --left) {
          sum.take(stretches, k);
        }
      }
      if (compute.attributes.with != Combiner::Add) {
        extreme.write(result, i);
      } else if (terms <= limits::kStretches) {
        sum.write(result, i);
      } else {
        throw UndefinedBehaviour(
            "a huge float array that is added up may have at most 1,024 elements that are not "
            "zero");
      }
    }
  }

  void combine(const Compute& compute, const Places& places, Array& result) const {
    const std::set<int64_t> edges = changes(compute.operands[0]);
    const Places starts(edges.begin(), std::prev(edges.end()));
    const Array stretches = elements(compute.operands[0], starts);
    if (is_float(compute.type.dtype)) {
      return combine_reals(compute, places, edges, stretches, result);
    }
    if (std::ranges::count(stretches.radii, kUndetermined) > 0) {
      throw UndefinedBehaviour("a huge array depends on how floats are rounded");
    }
    const IntegerRange range(compute.type.dtype);
    for (size_t i = 0; i < places.size(); ++i) {
      const int64_t end = compute.op == Op::Fold ? *edges.rbegin() : places[i] + 1;
      std::array<__int128_t, 2> sums{};  // Some order adds up each sign first.
      const auto count =
          static_cast<size_t>(std::ranges::lower_bound(starts, end) - starts.begin());
      for (size_t k = 0; k < count; ++k) {
        const int64_t value = stretches.integers[k];
        sums[value < 0 ? 0 : 1] +=
            __int128_t{value} * ((k + 1 < count ? starts[k + 1] : end) - starts[k]);
      }
      const auto [least, most] = std::ranges::minmax(std::span(stretches.integers).first(count));
      result.integers[i] = compute.attributes.with == Combiner::Min ? least
                           : compute.attributes.with == Combiner::Max
                               ? most
                               : range.fit(range.fit(sums[0]) + range.fit(sums[1]));
    }
  }

  const Definitions& huge_;
  const Values& values_;
  const Accuracy& accuracy_;
};

}  // namespace

Array probe(const Compute& compute, const Definitions& huge, const Values& values,
            const Accuracy& accuracy) {
  Places places(compute.type.elements());
  std::iota(places.begin(), places.end(), 0);
  Array result = Prober(huge, values, accuracy).elements(compute, places);
  result.type = compute.type;
  return result;
}

}  // namespace gpufuzz
