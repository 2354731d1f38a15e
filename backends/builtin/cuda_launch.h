#pragma once

#include <cuda_runtime_api.h>

#include "backends/kernels/kernel.h"

namespace gpufuzz::builtin {

/// Queues a kernel that has at least one item.
cudaError_t launch_on_gpu(const kernels::Kernel& kernel, cudaStream_t stream);

/// Loads every kernel. Loading one later, at its first launch, would wait for a stalled stream.
cudaError_t load_kernels();

}  // namespace gpufuzz::builtin
