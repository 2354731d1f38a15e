#pragma once

#include "program/types.h"

// What the type rules of core ops and the bodies of composites check with. Both throw InputError.
namespace gpufuzz {

inline void require(bool holds, const char* cause) {
  if (!holds) {
    throw InputError(cause);
  }
}

inline int64_t extent_along(const Shape& shape, int64_t axis) {
  if (axis < 0 || axis >= std::ssize(shape)) {
    throw InputError("there is no axis " + std::to_string(axis) + " in the shape " +
                     format_list(shape));
  }
  return shape[axis];
}

}  // namespace gpufuzz
