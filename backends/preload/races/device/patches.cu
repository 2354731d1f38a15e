// The functions that the Sanitizer API puts before a kernel's memory instructions. `data` is null
// for a launch that is not followed. kPatches in ../sanitizer.cpp says where each goes.

#include <sanitizer_patching.h>

#include "backends/preload/races/device/tensor_maps.cuh"

#define GPUFUZZ_PATCH extern "C" __device__ __noinline__ SanitizerPatchResult

namespace gpufuzz::races::device {
namespace {

/// Bulk copies move aligned blocks of 16 bytes.
__device__ SanitizerPatchResult mark_blocks(void* data, Use use, uint64_t address,
                                            uint32_t blocks) {
  if (data != nullptr) {
    Marker(data, use, 4).mark(address / 16, blocks);
  }
  return SANITIZER_PATCH_SUCCESS;
}

}  // namespace

GPUFUZZ_PATCH gpufuzz_access(void* data, uint64_t /*pc*/, void* address, uint32_t bytes,
                             uint32_t flags, const void* /*value*/) {
  const bool reads = (flags & SANITIZER_MEMORY_DEVICE_FLAG_READ) != 0;
  const bool writes = (flags & SANITIZER_MEMORY_DEVICE_FLAG_WRITE) != 0;
  if (data != nullptr && (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH) == 0) {
    const Use use = !writes ? Use::Read : reads ? Use::Atomic : Use::Write;
    mark_element(data, use, reinterpret_cast<uint64_t>(address), bytes);
  }
  return SANITIZER_PATCH_SUCCESS;
}

GPUFUZZ_PATCH gpufuzz_async_copy(void* data, uint64_t /*pc*/, void* source, uint32_t /*target*/,
                                 uint32_t bytes) {
  if (data != nullptr && source != nullptr && bytes != 0) {
    mark_element(data, Use::Read, reinterpret_cast<uint64_t>(source), bytes);
  }
  return SANITIZER_PATCH_SUCCESS;
}

GPUFUZZ_PATCH gpufuzz_bulk_load(void* data, uint64_t /*pc*/, uint64_t source, uint32_t /*target*/,
                                uint32_t /*barrier*/, uint32_t blocks_and_mask,
                                uint32_t /*is_multicast*/) {
  return mark_blocks(data, Use::Read, source, blocks_and_mask & 0xffff);
}

GPUFUZZ_PATCH gpufuzz_bulk_store(void* data, uint64_t /*pc*/, uint64_t target, uint32_t /*source*/,
                                 uint32_t blocks) {
  return mark_blocks(data, Use::Write, target, blocks);
}

GPUFUZZ_PATCH gpufuzz_bulk_reduction(void* data, uint64_t /*pc*/, uint64_t target,
                                     uint32_t /*source*/, uint32_t blocks) {
  return mark_blocks(data, Use::Atomic, target, blocks);
}

GPUFUZZ_PATCH gpufuzz_tensor_load(void* data, uint64_t /*pc*/, uint64_t address,
                                  uint32_t /*target*/, uint32_t /*barrier*/, int32_t x0, int32_t x1,
                                  int32_t x2, int32_t x3, int32_t x4, uint32_t /*rank*/,
                                  uint32_t /*is_multicast*/, uint32_t offsets_and_mask,
                                  uint32_t /*mode*/) {
  // The layout of a map is known for this generation alone.
#if __CUDA_ARCH__ == 900
  constexpr bool kIsKnown = true;
#else
  constexpr bool kIsKnown = false;
#endif
  if (!kIsKnown || data == nullptr) {
    return SANITIZER_PATCH_SUCCESS;
  }
  const TensorMap map(address);
  const int32_t start[] = {x0, x1, x2, x3, x4};
  const uint32_t offsets = map.is_im2col() ? offsets_and_mask & 0xffff : 0;
  uint64_t hash = (address * kGoldenRatio + map.base()) * kGoldenRatio + offsets;
  for (const uint32_t coordinate : start) {
    hash = (hash ^ hash >> 32) * kGoldenRatio + coordinate;
  }
  Marker marker(data, Use::Read, map.size_log());
  if (!map.is_understood()) {
    marker.remark(kLostAccesses);
  } else if (!marker.is_repeated(hash)) {
    marker.remark(kSawTensorLoad);
    mark_box(marker, map, start, offsets);
  }
  return SANITIZER_PATCH_SUCCESS;
}

}  // namespace gpufuzz::races::device
