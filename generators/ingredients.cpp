#include "generators/ingredients.h"

#include <rapidcheck.h>

#include <algorithm>

namespace gpufuzz {
namespace {

namespace gen = rc::gen;

/// Any number from `low` to `high`. By itself, inRange would stay near `low` at small sizes.
rc::Gen<int64_t> any_between(int64_t low, int64_t high) {
  return gen::resize(rc::kNominalSize, gen::inRange(low, high + 1));
}

rc::Gen<int64_t> near_edge(int64_t edge) {
  return gen::weightedOneOf<int64_t>(
      {{3, any_between(edge - 1, edge + 1)}, {1, any_between(edge / 2, edge + edge / 2)}});
}

/// Further axes stay short, and do not multiply a long one.
rc::Gen<Shape> with_further_axes(const Shape& shape, int64_t rank, int64_t budget) {
  if (std::ssize(shape) >= rank) {
    return gen::just(shape);
  }
  const int64_t room = budget / element_count(shape);
  const auto next = gen::weightedOneOf<int64_t>({{4, any_between(1, 4)}, {1, extents(room)}});
  return gen::mapcat(next, [=](int64_t extent) {
    Shape longer = shape;
    longer.push_back(extent <= room ? extent : 1);
    return with_further_axes(longer, rank, budget);
  });
}

/// Moves the first axis, which is the long one, to any place.
rc::Gen<Shape> in_any_place(const Shape& shape) {
  return gen::map(any_between(0, std::ssize(shape) - 1), [=](int64_t axis) {
    Shape moved = shape;
    std::swap(moved[0], moved[axis]);
    return moved;
  });
}

/// Each member with its own chance. It shrinks by losing one member at a time.
template <class Enum, class Chance>
rc::Gen<EnumSet<Enum>> subsets_of(EnumSet<Enum> all, Chance chance_of) {
  return [=](const rc::Random& source, int /*size*/) {
    Random random(rc::Random(source).next());
    EnumSet<Enum> subset;
    for (const Enum member : all.values()) {
      if (random.chance(chance_of(member))) {
        subset.insert(member);
      }
    }
    return rc::shrinkable::shrinkRecur(subset, [](EnumSet<Enum> set) {
      return rc::seq::map(rc::seq::fromContainer(set.values()),
                          [set](Enum member) { return set - EnumSet<Enum>{member}; });
    });
  };
}

rc::Gen<Ops> with_some_share(Ops ops, const rc::Gen<double>& shares) {
  return gen::mapcat(shares,
                     [=](double share) { return subsets_of(ops, [=](Op) { return share; }); });
}

}  // namespace

rc::Gen<int64_t> extents(int64_t at_most) {
  // Cases a second fall with size, so the largest class is rare.
  static const auto any = gen::weightedOneOf<int64_t>({{30, any_between(1, 12)},
                                                       {25, near_edge(32)},
                                                       {25, near_edge(256)},
                                                       {19, near_edge(1024)},
                                                       {1, near_edge(65536)}});
  return gen::withSize([=](int size) {
    const int64_t ceiling = int64_t{2} << std::clamp(size, 0, rc::kNominalSize) / 6;
    const int64_t most = std::clamp<int64_t>(at_most, 1, ceiling);
    return gen::mapcat(any, [=](int64_t extent) {
      return extent <= most ? gen::just(extent) : any_between(1, most);
    });
  });
}

rc::Gen<Shape> shapes(int64_t at_most) {
  static const auto ranks = gen::weightedElement<int64_t>({{1, 0}, {5, 1}, {4, 2}, {2, 3}, {1, 4}});
  static const auto is_empty = gen::weightedElement<bool>({{97, false}, {3, true}});
  return gen::mapcat(gen::tuple(ranks, extents(at_most), is_empty), [=](const auto& drawn) {
    const auto [rank, first, emptied] = drawn;
    if (rank == 0) {
      return gen::just(Shape());
    }
    const int64_t budget = std::min(at_most, std::max<int64_t>(4200, first));
    return gen::mapcat(with_further_axes({first}, rank, budget), [keeps = !emptied](Shape shape) {
      shape.back() *= keeps ? 1 : 0;
      return in_any_place(shape);
    });
  });
}

rc::Gen<Shape> shapes_with(int64_t elements) {
  static const auto factors = gen::mapcat(any_between(0, 3), [](int64_t count) {
    return gen::container<std::vector<int64_t>>(count,
                                                gen::element<int64_t>(1, 2, 2, 3, 4, 5, 8, 32, 64));
  });
  return gen::mapcat(factors, [=](const std::vector<int64_t>& tried) {
    Shape shape{elements};
    for (const int64_t factor : tried) {
      if (shape.back() % factor == 0) {
        shape.back() /= factor;
        shape.insert(shape.begin(), factor);
      }
    }
    return in_any_place(shape);
  });
}

rc::Gen<Ops> op_subsets(Ops ops) {
  static const auto core_shares = gen::element(0.2, 0.5, 1.0);
  // There are twice as many composites, and they must not crowd out the ops that they meet.
  static const auto composite_shares = gen::element(0.0, 0.1, 0.3, 0.6);
  return gen::apply([](Ops core, Ops composite) { return core | composite | Ops{Op::Add}; },
                    with_some_share(ops & core_ops(), core_shares),
                    with_some_share(ops - core_ops(), composite_shares));
}

rc::Gen<DTypes> type_subsets(DTypes dtypes, DTypes needed, double share) {
  return gen::apply([](DTypes some, DType one) { return some | DTypes{one}; },
                    subsets_of(dtypes, [=](DType) { return share; }),
                    gen::elementOf(needed.values()));
}

rc::Gen<StressModes> stress_subsets(StressModes allowed,
                                    std::vector<std::pair<Stress, double>> chances) {
  const auto chance_of = [rows = std::move(chances)](Stress mode) {
    return std::ranges::find(rows, mode, &std::pair<Stress, double>::first)->second;
  };
  return gen::mapcat(subsets_of(allowed, chance_of), [=](StressModes modes) {
    if (!modes.empty() || allowed.empty()) {
      return gen::just(modes);
    }
    // Few allowed modes mean that the user named them, and wants them applied.
    const auto one =
        gen::map(gen::elementOf(allowed.values()), [](Stress mode) { return StressModes{mode}; });
    return gen::weightedOneOf<StressModes>({{1, gen::just(modes)}, {4, one}});
  });
}

}  // namespace gpufuzz
