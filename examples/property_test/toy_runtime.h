#pragma once

#include <cstdint>
#include <cstdlib>
#include <vector>

// A runtime of two kernels. Setting TOY_BUG in the environment plants a bug in one of them.
namespace toy {

using Array = std::vector<int32_t>;

inline Array add(Array left, const Array& right) {
  for (size_t i = 0; i < left.size(); ++i) {
    left[i] += right[i];
  }
  return left;
}

inline Array multiply(Array left, const Array& right) {
  constexpr size_t kLanes = 8;
  // The bug: a long array takes a vectorised path, which forgets the last few elements.
  const bool forgets = std::getenv("TOY_BUG") != nullptr && left.size() > kLanes;
  const size_t count = forgets ? left.size() / kLanes * kLanes : left.size();
  for (size_t i = 0; i < count; ++i) {
    left[i] *= right[i];
  }
  return left;
}

}  // namespace toy
