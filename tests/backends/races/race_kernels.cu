// Each kind of memory instruction, against a write of one word on another stream.
//
//   gpufuzz-race-kernels NAME inside|outside
//
// With `inside`, the word is one that the kernel touches. With `outside`, the words next to those
// are written. The status is 77 if the GPU lacks the instruction.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

constexpr int kWords = 1 << 22;
/// The tensors below have rows of this many words.
constexpr int kRow = 64;

__device__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

__global__ void write_word(int* word) { *word = 1; }

template <class Element>
__global__ void read_strided(const Element* from, int count, int stride, Element* sink) {
  if (const int index = blockIdx.x * blockDim.x + threadIdx.x; index < count) {
    sink[index] = from[index * stride];
  }
}

__global__ void add_one(int* word) { atomicAdd(word, 1); }

__global__ void copy_async(const int* from, int* sink) {
#if __CUDA_ARCH__ >= 800
  __shared__ int4 staged[32];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;\ncp.async.wait_all;" ::"r"(
                   shared_address(staged + threadIdx.x)),
               "l"(from + 4 * threadIdx.x)
               : "memory");
  sink[threadIdx.x] = staged[threadIdx.x].x;
#endif
}

enum class Bulk { Load, Store, Tiled, Im2col, TiledStore };

/// One thread moves `bytes` between global and shared memory.
template <Bulk kForm>
__global__ void copy_bulk(int* global, const __grid_constant__ CUtensorMap map, uint32_t bytes,
                          int* sink) {
#if __CUDA_ARCH__ >= 900
  __shared__ alignas(128) int staged[1024];
  __shared__ uint64_t barrier;
  const uint32_t to = shared_address(staged);
  const uint32_t done = shared_address(&barrier);
  if constexpr (kForm == Bulk::Store || kForm == Bulk::TiledStore) {
    if constexpr (kForm == Bulk::Store) {
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(global),
                   "r"(to), "r"(bytes));
    } else {
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {8, 2}], [%1];" ::"l"(&map),
          "r"(to));
    }
    asm volatile("cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;" ::: "memory");
  } else {
    asm volatile(
        "mbarrier.init.shared.b64 [%0], 1;\nfence.proxy.async;\n"
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(done),
        "r"(bytes));
    if constexpr (kForm == Bulk::Load) {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, "
          "[%3];" ::"r"(to),
          "l"(global), "r"(bytes), "r"(done));
    } else if constexpr (kForm == Bulk::Tiled) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
          "[%0], [%1, {8, 2}], [%2];" ::"r"(to),
          "l"(&map), "r"(done));
    } else {
      asm volatile(
          "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
          "[%0], [%1, {8, 4, 0, 0}], [%2], {%3, %3};" ::"r"(to),
          "l"(&map), "r"(done), "h"(uint16_t{1}));
    }
    uint32_t has_landed = 0;
    for (int tries = 0; tries < 1000 && has_landed == 0; ++tries) {
      asm volatile(
          "{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
          : "=r"(has_landed)
          : "r"(done)
          : "memory");
    }
    // The host holds these against the words that it expects the copy to read.
    for (uint32_t word = 0; word < bytes / 4; ++word) {
      sink[word] = staged[word];
    }
  }
#endif
}

template <class Function>
Function* driver_function(const char* name) {
  void* found = nullptr;
  cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
  return reinterpret_cast<Function*>(found);
}

constexpr cuuint32_t kUnitSteps[] = {1, 1, 1, 1};

/// A box of 16 words in each of 3 rows.
CUtensorMap tiled_map(int* data) {
  const cuuint64_t extents[] = {kRow, 32};
  const cuuint64_t strides[] = {kRow * 4};
  const cuuint32_t box[] = {16, 3};
  CUtensorMap map{};
  driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled")(
      &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, data, extents, strides, box, kUnitSteps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

/// 16 channels of 4 pixels, in images of 8 by 8 under a filter of 3 by 3.
CUtensorMap im2col_map(int* data) {
  const cuuint64_t extents[] = {kRow, 8, 8, 2};
  const cuuint64_t strides[] = {kRow * 4, kRow * 4 * 8, kRow * 4 * 64};
  const int lower[] = {0, 0};
  const int upper[] = {-2, -2};
  CUtensorMap map{};
  driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col")(
      &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, data, extents, strides, lower, upper, 16, 4,
      kUnitSteps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
      CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

struct Form {
  int generation;
  std::function<void(int* data, int* sink, cudaStream_t)> queue;
  int inside;
  std::vector<int> outside;
  int sink_of_inside = -1;  ///< Where the kernel leaves the word `inside`, if that is checked.
};

// clang-format off
const std::map<std::string, Form> kForms{
    {"dense", {5, [](int* x, int* y, auto s) { read_strided<<<4096, 256, 0, s>>>(x + 3, 1000000, 1, y); },
               1000002, {2, 1000003}}},
    {"strided", {5, [](int* x, int* y, auto s) { read_strided<<<400, 256, 0, s>>>(x + 1, 100000, 3, y); },
                 90001, {0, 2, 90000, 90002}}},
    {"vectors", {5, [](int* x, int* y, auto s) {
                   read_strided<<<4, 256, 0, s>>>(reinterpret_cast<int4*>(x), 1000, 2, reinterpret_cast<int4*>(y));
                 }, 803, {799, 804}}},
    {"bytes", {5, [](int* x, int* y, auto s) {
                 read_strided<<<4, 256, 0, s>>>(reinterpret_cast<char*>(x) + 3, 1000, 8, reinterpret_cast<char*>(y));
               }, 20, {19, 21}}},
    {"atomic", {5, [](int* x, int*, auto s) { add_one<<<2, 64, 0, s>>>(x + 5); }, 5, {4, 6}}},
    {"pitched-copy", {5, [](int* x, int* y, auto s) {
                        cudaMemcpy2DAsync(y, 32, x + 1, kRow * 4, 32, 4, cudaMemcpyDefault, s);
                      }, 3 * kRow + 8, {0, 9, 3 * kRow, 3 * kRow + 9, 4 * kRow + 1}}},
    {"pitched-memset", {5, [](int* x, int*, auto s) { cudaMemset2DAsync(x + 1, kRow * 4, 0, 32, 4, s); },
                        3 * kRow + 8, {0, 9, 3 * kRow, 3 * kRow + 9, 4 * kRow + 1}}},
    {"async-copy", {8, [](int* x, int* y, auto s) { copy_async<<<1, 32, 0, s>>>(x + 4, y); },
                    131, {3, 132}}},
    {"bulk-load", {9, [](int* x, int* y, auto s) { copy_bulk<Bulk::Load><<<1, 1, 0, s>>>(x + 4, {}, 512, y); },
                   131, {3, 132}, 127}},
    {"bulk-store", {9, [](int* x, int* y, auto s) { copy_bulk<Bulk::Store><<<1, 1, 0, s>>>(x + 4, {}, 512, y); },
                    131, {3, 132}}},
    {"tensor-load", {9, [](int* x, int* y, auto s) { copy_bulk<Bulk::Tiled><<<1, 1, 0, s>>>(x, tiled_map(x), 192, y); },
                     4 * kRow + 23, {kRow + 8, 2 * kRow + 7, 3 * kRow + 24, 5 * kRow + 8}, 47}},
    // The pixels are (1, 5), (1, 6), (2, 1) and (2, 2).
    {"im2col-load", {9, [](int* x, int* y, auto s) { copy_bulk<Bulk::Im2col><<<1, 1, 0, s>>>(x, im2col_map(x), 256, y); },
                     18 * kRow + 23, {12 * kRow + 8, 15 * kRow + 8, 16 * kRow + 8, 18 * kRow + 24, 19 * kRow + 8}, 63}},
    {"tensor-store", {9, [](int* x, int* y, auto s) { copy_bulk<Bulk::TiledStore><<<1, 1, 0, s>>>(x, tiled_map(x), 192, y); },
                      4 * kRow + 23, {kRow + 8}}}};
// clang-format on

}  // namespace

int main(int count, char** arguments) {
  constexpr int kSkipped = 77;
  if (count != 3) {
    return 2;
  }
  const Form& form = kForms.at(arguments[1]);
  int generation = 0;
  cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, 0);
  if (generation < form.generation) {
    return kSkipped;
  }
  int* data = nullptr;
  int* sink = nullptr;
  cudaStream_t streams[2] = {};
  cudaMalloc(&data, kWords * sizeof(int));
  cudaMalloc(&sink, kWords * sizeof(int));
  for (cudaStream_t& stream : streams) {
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  }
  if (form.sink_of_inside >= 0) {
    int seen = 0;
    cudaMemsetAsync(data, 0, kWords * sizeof(int), streams[0]);
    write_word<<<1, 1, 0, streams[0]>>>(data + form.inside);
    form.queue(data, sink, streams[0]);
    cudaMemcpyAsync(&seen, sink + form.sink_of_inside, 4, cudaMemcpyDefault, streams[0]);
    if (cudaDeviceSynchronize() != cudaSuccess || seen != 1) {
      std::fprintf(stderr, "the copy does not read the word that the test expects\n");
      return 1;
    }
  }
  form.queue(data, sink, streams[0]);
  for (const int word :
       std::string(arguments[2]) == "inside" ? std::vector{form.inside} : form.outside) {
    write_word<<<1, 1, 0, streams[1]>>>(data + word);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
