#pragma once

#include <unordered_map>
#include <vector>

#include "backends/builtin/device.h"

namespace gpufuzz::builtin {

constexpr uint64_t kGranule = 256;

constexpr uint64_t block_size(uint64_t bytes) {
  return (bytes + kGranule - 1) / kGranule * kGranule;
}

/// Blocks cut from large slabs, and reused by size. As in real runtimes, the driver never sees a
/// block being freed, and the pool knows nothing of streams.
class BlockPool {
 public:
  BlockPool(Device& device, Space space);

  /// The block that was given back last, or fresh memory. Throws OutOfMemory.
  uint8_t* take(uint64_t bytes);
  /// Memory that this run has not used yet.
  uint8_t* take_fresh(uint64_t bytes);
  void give_back(uint8_t* block, uint64_t bytes);

  /// The bytes that were cut from the slabs since the last reset.
  uint64_t used() const;

  /// Takes back every block. With `scrub` it zeroes them too, so that the next run sees nothing
  /// that an earlier one left. The device must be idle, and is when this returns.
  void reset(bool scrub);

  /// Like a scrubbing reset, but it hands all memory back to the device and reserves it anew.
  void renew();

 private:
  struct Slab {
    std::shared_ptr<uint8_t> memory;
    uint64_t size = 0;
    uint64_t used = 0;
    uint64_t dirty = 0;  ///< The most that was used since it was zeroed.
  };

  void add_slab(uint64_t size);
  void zero(const Slab& slab, uint64_t bytes);

  Device& device_;
  Space space_;
  std::vector<Slab> slabs_;
  std::unordered_map<uint64_t, std::vector<uint8_t*>> free_;
};

}  // namespace gpufuzz::builtin
