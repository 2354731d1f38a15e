#pragma once

// Sets the bits of a launch's tiles. See layout.h.
//
// A patch runs for every memory instruction of every warp, so each instruction here costs a ResNet
// step a millisecond. The PTX is there because nvcc cannot tell that the table is global memory,
// and a generic atomic waits for its result.

#include "backends/preload/races/device/layout.h"

namespace gpufuzz::races::device {

__device__ inline uint64_t load_key(const uint64_t* place) {
  uint64_t key = 0;
  asm volatile("ld.global.u64 %0, [%1];" : "=l"(key) : "l"(place));
  return key;
}

/// Returns 0 if the place was free, and its owner if not.
__device__ inline uint64_t claim(uint64_t* place, uint64_t key) {
  uint64_t owner = 0;
  asm volatile("atom.global.cas.b64 %0, [%1], 0, %2;" : "=l"(owner) : "l"(place), "l"(key));
  return owner;
}

__device__ inline void set_bits(uint32_t* word, uint32_t bits) {
  asm volatile("red.global.or.b32 [%0], %1;" ::"l"(word), "r"(bits));
}

/// One launch's share of the table.
struct Launch {
  Table& table;
  uint32_t long_ticket;  ///< Its upper bits mean nothing.

  /// `data` is what the Sanitizer API hands to a patch.
  __device__ static Launch of(void* data) {
    const auto address = reinterpret_cast<uint64_t>(data);
    uint64_t grid = 0;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return {*reinterpret_cast<Table*>(address / kTableAlignment * kTableAlignment),
            static_cast<uint32_t>((address & kAddGridId) != 0 ? address + grid : address)};
  }

  __device__ uint32_t ticket() const { return long_ticket % kTickets; }

  __device__ void remark(uint32_t remarks) const { set_bits(&table.remarks[ticket()], remarks); }

  /// Sets `bits` in the word that holds a tagged `element`. A harvest on another stream can free a
  /// slot that an earlier search passed over. The tile then gets a second slot, which does no harm.
  __device__ void mark_in_word(uint64_t element, uint32_t bits) const {
    constexpr int kMostProbes = 48;
    const uint64_t key = Key::of(long_ticket, element).word;
    // The keys of neighbouring tiles share a cache line, which saves a ResNet step a quarter.
    constexpr uint32_t kLineKeys = 16;
    const uint32_t hash =
        (static_cast<uint32_t>(key / kLineKeys) + static_cast<uint32_t>(key >> 32) * 0x85ebca6b) *
        0x9e3779b1;
    uint32_t slot = (hash >> (32 - kSlotBits)) ^ static_cast<uint32_t>(key) % kLineKeys;
    if (__builtin_expect(load_key(&table.keys[slot]) != key, 0)) {
#pragma unroll 1
      for (int probe = 1;; slot = (slot + kLineKeys * probe++) % kSlots) {
        uint64_t owner = load_key(&table.keys[slot]);
        owner = owner != 0 ? owner : claim(&table.keys[slot], key);
        if (owner == 0 || owner == key) {
          break;
        }
        if (probe == kMostProbes) {
          return remark(kLostAccesses);
        }
      }
    }
    set_bits(&table.bits[0][0] +
                 (slot * kTileWords + static_cast<uint32_t>(element) % kTileElements / 32),
             bits);
  }

  __device__ void mark(Use use, uint32_t size_log, uint64_t element, uint64_t count) const {
    for (const uint64_t end = element + count; element < end; element = (element | 31) + 1) {
      const uint64_t left = end - element;
      mark_in_word(tagged(use, size_log, element), (left < 32 ? (1U << left) - 1 : ~0U)
                                                       << element % 32);
    }
  }
};

/// The active lanes that have the same `value`.
__device__ inline uint32_t peers_with(uint64_t value, uint32_t lane) {
#if __CUDA_ARCH__ >= 700
  const uint32_t active = __activemask();
  int all_agree = 0;
  __match_all_sync(active, value, &all_agree);
  return all_agree != 0 ? active : __match_any_sync(active, value);
#else
  return 1U << lane;
#endif
}

/// Marks one element for each active lane. Lanes whose elements lie as the lanes themselves do, as
/// most do, leave the work to the first of them in each word.
__device__ inline void mark_element(void* data, Use use, uint64_t address, uint32_t bytes) {
  const uint32_t size_log = 31 - __clz(bytes);
  // Lanes can get here from different instructions, so their tags are compared too.
  const uint64_t element = tagged(use, size_log, address >> size_log);
  uint32_t lane = 0;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  const uint32_t bit = static_cast<uint32_t>(element) % 32;
  const auto bits =
      static_cast<uint32_t>(uint64_t{peers_with(element - lane, lane)} << bit >> lane);
  if (__funnelshift_r(0, bits, bit) == 0) {
    Launch::of(data).mark_in_word(element, bits);
  }
}

}  // namespace gpufuzz::races::device
