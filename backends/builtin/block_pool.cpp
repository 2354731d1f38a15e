#include "backends/builtin/block_pool.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpufuzz::builtin {
namespace {

constexpr uint64_t kSlabBytes = 32 << 20;

}  // namespace

BlockPool::BlockPool(Device& device, Space space) : device_(device), space_(space) {
  add_slab(kSlabBytes);
}

void BlockPool::zero(const Slab& slab, uint64_t bytes) {
  if (space_ == Space::Pinned) {
    std::memset(slab.memory.get(), 0, bytes);
  } else if (bytes > 0) {
    device_.set(kOwnStream, slab.memory.get(), 0, bytes);
    device_.await(device_.record(kOwnStream));
  }
}

void BlockPool::add_slab(uint64_t size) { slabs_.push_back({device_.reserve(space_, size), size}); }

uint8_t* BlockPool::take(uint64_t bytes) {
  if (std::vector<uint8_t*>& blocks = free_[block_size(bytes)]; !blocks.empty()) {
    uint8_t* block = blocks.back();
    blocks.pop_back();
    return block;
  }
  return take_fresh(bytes);
}

uint8_t* BlockPool::take_fresh(uint64_t bytes) {
  bytes = block_size(bytes);
  if (slabs_.back().used + bytes > slabs_.back().size) {
    add_slab(std::max(bytes, kSlabBytes));
  }
  Slab& slab = slabs_.back();
  slab.used += bytes;
  return slab.memory.get() + slab.used - bytes;
}

void BlockPool::give_back(uint8_t* block, uint64_t bytes) {
  free_[block_size(bytes)].push_back(block);
}

uint64_t BlockPool::used() const {
  uint64_t bytes = 0;
  for (const Slab& slab : slabs_) {
    bytes += slab.used;
  }
  return bytes;
}

void BlockPool::renew() {
  free_.clear();
  slabs_.clear();
  add_slab(kSlabBytes);
}

void BlockPool::reset(bool scrub) {
  free_.clear();
  slabs_.resize(1);
  Slab& slab = slabs_[0];
  slab.dirty = std::max(slab.dirty, std::exchange(slab.used, 0));
  if (scrub) {
    zero(slab, std::exchange(slab.dirty, 0));
  }
}

}  // namespace gpufuzz::builtin
