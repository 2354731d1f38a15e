#include "generators/shapes.h"

#include <algorithm>
#include <array>

namespace gpufuzz {
namespace {

Shape factorise(Random& random, int64_t elements) {
  Shape shape{elements};
  for (int64_t splits = random.between(0, 3); splits > 0; --splits) {
    const int64_t factor = random.pick(std::array{1, 2, 2, 3, 4, 5, 8, 32, 64});
    if (shape.back() % factor == 0) {
      shape.back() /= factor;
      shape.insert(shape.begin(), factor);
    }
  }
  return shape;
}

}  // namespace

int64_t draw_extent(Random& random, int64_t at_most) {
  // Cases a second fall with size, so the largest class is rare.
  const double roll = random.unit();
  const int64_t edge = roll < 0.55 ? 32 : roll < 0.8 ? 256 : roll < 0.99 ? 1024 : 65536;
  const int64_t extent = roll < 0.3            ? random.between(1, 12)
                         : random.chance(0.75) ? edge + random.between(-1, 1)
                                               : random.between(edge / 2, edge + edge / 2);
  return extent <= at_most ? extent : random.between(1, std::max<int64_t>(at_most, 1));
}

Shape draw_shape(Random& random, std::optional<int64_t> elements, int64_t at_most) {
  Shape shape;
  if (elements) {
    shape = factorise(random, *elements);
  } else if (const int rank = random.pick(std::array{0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4})) {
    shape.push_back(draw_extent(random, at_most));
    // Further axes stay short, and do not multiply a long one.
    const int64_t budget = std::min(at_most, std::max<int64_t>(4200, shape[0]));
    while (std::ssize(shape) < rank) {
      const int64_t room = budget / element_count(shape);
      const int64_t extent = random.chance(0.2) ? draw_extent(random, room) : random.between(1, 4);
      shape.push_back(extent <= room ? extent : 1);
    }
    if (random.chance(0.03)) {
      shape.back() = 0;
    }
  }
  if (shape.size() > 1) {
    std::swap(shape[0], shape[random.below(shape.size())]);
  }
  return shape;
}

}  // namespace gpufuzz
