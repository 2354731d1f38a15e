#include "backends/builtin/cuda_launch.h"
#include "backends/kernels/work_item.h"

namespace gpufuzz::builtin {
namespace {

using kernels::Element;
using kernels::Kernel;

constexpr int kThreadsPerBlock = 128;

template <class T>
__global__ void run_items(const Kernel kernel) {
  const int64_t index = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < kernel.items) {
    kernels::run_item<T>(kernel, index);
  }
}

}  // namespace

cudaError_t launch_on_gpu(const Kernel& kernel, cudaStream_t stream) {
  const auto blocks =
      static_cast<unsigned>((kernel.items + kThreadsPerBlock - 1) / kThreadsPerBlock);
  with_storage(kernel.element, [&](auto zero) {
    run_items<decltype(zero)><<<blocks, kThreadsPerBlock, 0, stream>>>(kernel);
  });
  return cudaGetLastError();
}

cudaError_t load_kernels() {
  // A first launch also sizes the memory for a kernel's stack, which waits for the device too.
  for (int element = 0; element <= static_cast<int>(Element::F64); ++element) {
    with_storage(static_cast<Element>(element),
                 [](auto zero) { run_items<decltype(zero)><<<1, 1>>>(Kernel{}); });
  }
  const cudaError_t launched = cudaGetLastError();
  return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}

}  // namespace gpufuzz::builtin
