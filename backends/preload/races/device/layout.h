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

/// What one load through a tensor map reads. A single thread asks for it while many wait, so the
/// patch only notes it, and a kernel before the harvest marks its elements.
struct alignas(16) Box {
  uint32_t map[16];
  int32_t start[5];
  uint32_t offsets;  ///< Of an im2col load.
};
constexpr uint32_t kBoxes = 1 << 19;

/// What a launch's patches have to say besides its accesses. Each is a bit.
constexpr uint32_t kLostAccesses = 1;
constexpr uint32_t kSawTensorLoad = 2;

/// The values are the Sanitizer API's flags.
enum class Use : uint8_t { Read = 1, Write = 2, Atomic = 3 };

/// Names an element: its number, with its use and its size in the bits that no address has.
GPUFUZZ_ON_BOTH_SIDES inline uint64_t tagged(Use use, uint32_t size_log, uint64_t element) {
  const uint32_t high =
      static_cast<uint32_t>(element >> 32) + ((static_cast<uint8_t>(use) * 8 + size_log) << 21);
  return uint64_t{high} << 32 | static_cast<uint32_t>(element);
}

/// Names a tile: whose it is, how it is used, and which elements of which size it holds.
struct Key {
  uint64_t word;

  /// Only the lowest kTicketBits of `ticket` count.
  GPUFUZZ_ON_BOTH_SIDES static Key of(uint32_t ticket, uint64_t tagged_element = 0) {
    const uint64_t tile = tagged_element >> kTileBits;
    return {uint64_t{static_cast<uint32_t>(tile >> 32) + (ticket << 12)} << 32 |
            static_cast<uint32_t>(tile)};
  }
  GPUFUZZ_ON_BOTH_SIDES uint32_t ticket() const { return word >> 44; }
  Use use() const { return static_cast<Use>(word >> 42 & 3); }
  uint32_t size_log() const { return word >> 39 & 7; }
  uint64_t address() const { return word << 25 >> 25 << (kTileBits + size_log()); }
};

/// The Sanitizer API hands a patch one pointer: here the table's address plus a ticket. The nodes
/// of a graph share that pointer, so with this added too, the ticket is counted from the grid's id.
constexpr uint32_t kAddGridId = kTickets;
constexpr uint32_t kTableAlignment = 2 * kAddGridId;

struct Table {
  uint64_t keys[kSlots];  ///< 0 for a free slot.
  uint32_t bits[kSlots][kTileWords];
  uint32_t remarks[kTickets];
  uint32_t finished_blocks[kTickets];  ///< Of the harvest that starts at that ticket.
  uint64_t box_keys[kBoxes];           ///< A Key whose lower 44 bits are a hash of the box, or 0.
  Box boxes[kBoxes];
  uint64_t ring_head;  ///< The records that were ever reserved.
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

constexpr const char* kBoxKernelName = "gpufuzz_mark_boxes";
constexpr uint32_t kBoxBlocks = 1024;
constexpr const char* kHarvestKernelName = "gpufuzz_harvest";
constexpr uint32_t kHarvestThreads = 256;
constexpr uint32_t kHarvestBlocks = kSlots / kHarvestThreads;

}  // namespace gpufuzz::races::device
