#pragma once

#include "backends/builtin/runtime.h"

namespace gpufuzz::builtin {

/// A value of a running program.
struct DeviceArray {
  Handle buffer;
  Type type;
};

/// Allocates the op's result and queues the kernels that compute it.
Handle lower(Runtime& runtime, const Compute& compute, std::span<const DeviceArray> operands);

}  // namespace gpufuzz::builtin
