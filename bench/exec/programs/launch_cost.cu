// What the library costs a loop that does nothing but launch. Batches through the wrapper and
// straight into the driver alternate within one process, so that both see the same machine.

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

__global__ void nothing() {}

template <class Body>
double microseconds_each(int count, Body body) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    body();
  }
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / count;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

int main() {
  using Launch = decltype(&cuLaunchKernel);
  cudaFunction_t kernel = nullptr;
  cudaGetFuncBySymbol(&kernel, reinterpret_cast<void*>(nothing));
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto system_dlsym =
      reinterpret_cast<decltype(&dlsym)>(dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym"));
  const auto direct = reinterpret_cast<Launch>(system_dlsym(driver, "cuLaunchKernel"));
  const auto wrapped = reinterpret_cast<Launch>(dlsym(driver, "cuLaunchKernel"));
  if (kernel == nullptr || direct == wrapped) {
    std::fputs("this needs a GPU and the preloaded library\n", stderr);
    return 1;
  }
  cudaStream_t created = nullptr;
  cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking);
  for (const cudaStream_t stream : {cudaStream_t{}, created}) {
    const auto batch = [&](Launch launch) {
      return microseconds_each(
          500, [&] { launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr); });
    };
    std::vector<double> plain;
    std::vector<double> ratios;
    for (int pair = 0; pair < 101; ++pair) {
      plain.push_back(batch(direct));
      ratios.push_back(batch(wrapped) / plain.back());
    }
    std::printf("%s stream: %.2f us a launch, and %+.1f%% through the library\n",
                stream == nullptr ? "default" : "created", median(plain),
                100 * (median(ratios) - 1));
  }
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
}
