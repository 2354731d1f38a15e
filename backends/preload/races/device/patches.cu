// The functions that the Sanitizer API puts before a kernel's memory instructions. `data` is null
// for a launch that is not followed. kPatches in ../sanitizer.cpp says where each goes.

#include <sanitizer_patching.h>

#include "backends/preload/races/device/marks.cuh"

#define GPUFUZZ_PATCH extern "C" __device__ __noinline__ SanitizerPatchResult

namespace gpufuzz::races::device {
namespace {

/// Bulk copies move aligned blocks of 16 bytes.
__device__ SanitizerPatchResult mark_blocks(void* data, Use use, uint64_t address,
                                            uint32_t blocks) {
  if (data != nullptr) {
    Launch::of(data).mark(use, 4, address / 16, blocks);
  }
  return SANITIZER_PATCH_SUCCESS;
}

/// Many blocks load the same box, and the first to do so notes it.
__device__ void note_box(const Launch& launch, const uint4* map, const int32_t (&start)[5],
                         uint32_t offsets) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  constexpr int kMostProbes = 32;
  // A kernel can change a map in place, so its tensor's address counts too.
  uint64_t hash =
      (reinterpret_cast<uint64_t>(map) * kGoldenRatio + *reinterpret_cast<const uint64_t*>(map)) *
          kGoldenRatio +
      offsets;
  for (const uint32_t coordinate : start) {
    hash = (hash ^ hash >> 32) * kGoldenRatio + coordinate;
  }
  hash = (hash ^ hash >> 32 ^ launch.ticket()) * kGoldenRatio >> kTicketBits;
  const uint64_t key = Key::of(launch.ticket()).word | hash;
#pragma unroll 1
  for (uint32_t probe = 1, slot = (hash >> 20) % kBoxes; probe <= kMostProbes;
       slot = (slot + probe++) % kBoxes) {
    const uint64_t owner = claim(&launch.table.box_keys[slot], key);
    if (owner == 0) {
      auto* box = reinterpret_cast<uint4*>(&launch.table.boxes[slot]);
      box[4] = make_uint4(start[0], start[1], start[2], start[3]);
      box[5] = make_uint4(start[4], offsets, 0, 0);
#pragma unroll 2
      for (int part = 0; part < 4; ++part) {
        box[part] = map[part];
      }
    }
    if (owner == 0 || owner == key) {
      return;
    }
  }
  launch.remark(kLostAccesses);
}

}  // namespace

GPUFUZZ_PATCH gpufuzz_access(void* data, uint64_t /*pc*/, void* address, uint32_t bytes,
                             uint32_t flags, const void* /*value*/) {
  static_assert(SANITIZER_MEMORY_DEVICE_FLAG_READ == static_cast<int>(Use::Read) &&
                SANITIZER_MEMORY_DEVICE_FLAG_WRITE == static_cast<int>(Use::Write));
  if (data != nullptr && (flags & SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH) == 0) {
    mark_element(data, static_cast<Use>(flags & 3), reinterpret_cast<uint64_t>(address), bytes);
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
  if (kIsKnown && data != nullptr) {
    note_box(Launch::of(data), reinterpret_cast<const uint4*>(address), {x0, x1, x2, x3, x4},
             offsets_and_mask & 0xffff);
  }
  return SANITIZER_PATCH_SUCCESS;
}

}  // namespace gpufuzz::races::device
