#pragma once

// How a kernel's accesses travel from the device to the host, with no wait on either side.
//
// Each launch has a ticket. Its patched instructions set one bit for each element that they touch,
// in a hash table of tiles on the device. A harvest kernel follows the launch on its stream, moves
// that ticket's tiles into a ring in host memory, and ends with a record that says so.
//
// nvcc reads this too, so it is plain C++17.

#include <cstdint>

#ifdef __CUDACC__
#define GPUFUZZ_ON_BOTH_SIDES __host__ __device__
#else
#define GPUFUZZ_ON_BOTH_SIDES
#endif

namespace gpufuzz::races::device {

constexpr int kTicketBits = 20;
/// Tickets go from 1 to below this, and then start again.
constexpr uint32_t kTickets = 1U << kTicketBits;

/// An access is aligned to its size, so a tile needs only one bit for each element.
constexpr int kTileBits = 14;
constexpr uint32_t kTileElements = 1U << kTileBits;
constexpr uint32_t kTileWords = kTileElements / 32;

/// With these, the running kernels of a context can touch 2^30 elements in all.
constexpr int kSlotBits = 16;
constexpr uint32_t kSlots = 1U << kSlotBits;

constexpr uint32_t kRecentBoxes = 1 << 16;

/// What a launch's patches have to say besides its accesses. Each is a bit.
constexpr uint32_t kLostAccesses = 1;
constexpr uint32_t kSawTensorLoad = 2;

enum class Use : uint8_t { Read, Write, Atomic };

/// Names a tile: whose it is, how it is used, and which elements of which size it holds.
struct Key {
  uint64_t word;

  GPUFUZZ_ON_BOTH_SIDES static Key of(uint32_t ticket, Use use, uint32_t size_log, uint64_t tile) {
    return {uint64_t{ticket} << 44 | uint64_t{static_cast<uint8_t>(use)} << 42 |
            uint64_t{size_log} << 39 | (tile & kTileMask)};
  }
  GPUFUZZ_ON_BOTH_SIDES uint32_t ticket() const { return word >> 44; }
  Use use() const { return static_cast<Use>(word >> 42 & 3); }
  uint32_t size_log() const { return word >> 39 & 7; }
  uint64_t address() const { return (word & kTileMask) << (kTileBits + size_log()); }

  static constexpr uint64_t kTileMask = (uint64_t{1} << 39) - 1;
};

/// Lies at a multiple of kTickets, so that its address plus a ticket fits the one pointer that the
/// Sanitizer API hands to a patch.
struct Table {
  uint64_t keys[kSlots];  ///< 0 for a free slot.
  uint32_t bits[kSlots][kTileWords];
  uint32_t remarks[kTickets];
  uint32_t finished_blocks[kTickets];   ///< Of the harvest that starts at that ticket.
  uint64_t recent_boxes[kRecentBoxes];  ///< Hashes of the tensor-map copies that are marked.
  uint64_t ring_head;                   ///< The records that were ever reserved.
};

/// The ring is made of these. The host zeroes what it has read, and waits for both halves.
struct alignas(16) Record {
  enum class Kind : uint8_t {
    None,
    Run,      ///< Elements `first` to `last` of the tile.
    Bitmap,   ///< The tile's groups of 128 bits from `first` to `last` follow, a record each.
    Remarks,  ///< `first` has those of the key's ticket.
    Done,     ///< The harvest that starts at the key's ticket has nothing more.
  };

  uint64_t key;
  uint16_t first;
  uint16_t last;
  Kind kind;
};

constexpr uint64_t kRingRecords = 1 << 21;
/// A harvest asks only once how far the host has read, so it stops this short of the end.
constexpr uint64_t kRingSlack = kRingRecords / 4;

struct Ring {
  Record records[kRingRecords];
  uint64_t tail;  ///< The records that the host has read.
};

constexpr const char* kHarvestKernelName = "gpufuzz_harvest";
constexpr uint32_t kHarvestThreads = 256;
constexpr uint32_t kHarvestBlocks = 64;

}  // namespace gpufuzz::races::device
