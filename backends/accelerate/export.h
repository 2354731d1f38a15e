#pragma once

#include "backends/exporters.h"

namespace gpufuzz::accelerate {

/// As src/Main.hs and ptx/Ptx.hs declare it.
inline Accuracy accuracy() {
  return {.flush_to_zero = true, .fast_math = true, .reassociates = true};
}

/// A Main.hs.
std::string write_program(const Exported& exported);

}  // namespace gpufuzz::accelerate
