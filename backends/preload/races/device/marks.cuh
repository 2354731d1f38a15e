#pragma once

// Sets the bits of a launch's tiles. See layout.h.

#include "backends/preload/races/device/layout.h"

namespace gpufuzz::races::device {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// Marks elements of one size for one launch and one use.
class Marker {
 public:
  /// `data` is what the Sanitizer API hands to a patch.
  __device__ Marker(void* data, Use use, uint32_t size_log)
      : table_(*reinterpret_cast<Table*>(reinterpret_cast<uint64_t>(data) / kTickets * kTickets)),
        base_(Key::of(reinterpret_cast<uint64_t>(data) % kTickets, use, size_log, 0).word) {
    __builtin_assume(__isGlobal(&table_));
  }

  /// Sets `bits` in the word that holds `element`.
  __device__ void mark_in_word(uint64_t element, uint32_t bits) {
    if (const uint64_t key = base_ | (element >> kTileBits & Key::kTileMask); key != key_) {
      key_ = key;
      words_ = find_tile();
    }
    if (words_ != nullptr) {
      atomicOr(words_ + element % kTileElements / 32, bits);
    }
  }

  __device__ void mark(uint64_t element, uint64_t count) {
    for (const uint64_t end = element + count; element < end; element = (element | 31) + 1) {
      const uint64_t left = end - element;
      mark_in_word(element, (left < 32 ? (1U << left) - 1 : ~0U) << element % 32);
    }
  }

  __device__ void remark(uint32_t remarks) {
    atomicOr(&table_.remarks[Key{base_}.ticket()], remarks);
  }

  /// Many blocks load the same box of a tensor, which is slow to mark. This says whether the launch
  /// has lately asked about the same `hash`.
  __device__ bool is_repeated(uint64_t hash) {
    hash = (hash ^ base_) * kGoldenRatio;
    return atomicExch(reinterpret_cast<unsigned long long*>(
                          &table_.recent_boxes[(hash >> 32) % kRecentBoxes]),
                      hash) == hash;
  }

 private:
  /// A harvest on another stream can free a slot that an earlier search passed over. The tile then
  /// gets a second slot, which does no harm.
  __device__ uint32_t* find_tile() {
    constexpr int kMostProbes = 48;
    uint32_t slot = key_ * kGoldenRatio >> (64 - kSlotBits);
#pragma unroll 1
    for (int probe = 1; probe <= kMostProbes; slot = (slot + probe++) % kSlots) {
      uint64_t owner = table_.keys[slot];
      if (owner == 0) {
        owner = atomicCAS(reinterpret_cast<unsigned long long*>(&table_.keys[slot]), 0, key_);
      }
      if (owner == 0 || owner == key_) {
        return table_.bits[slot];
      }
    }
    remark(kLostAccesses);
    return nullptr;
  }

  Table& table_;
  uint64_t base_;
  uint64_t key_ = 0;
  uint32_t* words_ = nullptr;
};

/// Marks one element for each active lane. Lanes that touch neighbouring elements, as most do,
/// leave the work to the first of them.
__device__ inline void mark_element(void* data, Use use, uint64_t address, uint32_t bytes) {
  const uint32_t size_log = 31 - __clz(bytes);
  const uint64_t element = address >> size_log;
  uint32_t lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  // Lanes can get here from different instructions, so the use and the size are compared too.
  const uint64_t own = element | uint64_t{size_log * 4 + static_cast<uint8_t>(use)} << 56;
  const unsigned active = __activemask();
  const uint64_t before = __shfl_up_sync(active, own, 1);
  const bool has_neighbour = (active << 1 >> lane & 1) != 0;
  const unsigned repeating = __ballot_sync(active, has_neighbour && before == own);
  const unsigned following =
      __ballot_sync(active, has_neighbour && before + 1 == own && element % 32 != 0) &
      ~(repeating << 1);
  if (((repeating | following) >> lane & 1) == 0) {
    const uint32_t count = __ffs(~(following >> 1 >> lane));
    Marker(data, use, size_log).mark_in_word(element, ~0U >> (32 - count) << element % 32);
  }
}

}  // namespace gpufuzz::races::device
