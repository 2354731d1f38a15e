// The kernels that empty the tiles of finished launches into the ring. See layout.h.

#include "backends/preload/races/device/tensor_maps.cuh"

namespace gpufuzz::races::device {
namespace {

constexpr unsigned kWholeWarp = ~0U;
/// A lane holds this many groups of four words of a tile.
constexpr uint32_t kGroups = kTileWords / 4 / 32;

__device__ uint64_t reserve(Table& table, uint32_t records) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(&table.ring_head), records);
}

__device__ uint4& place(Ring& ring, uint64_t index) {
  return reinterpret_cast<uint4&>(ring.records[index % kRingRecords]);
}

__device__ void publish(Ring& ring, uint64_t index, uint64_t key, Record::Kind kind,
                        uint32_t first = 0, uint32_t last = 0) {
  place(ring, index) = make_uint4(key, key >> 32, first | last << 16, static_cast<uint8_t>(kind));
}

struct Extent {
  uint32_t first = kTileElements;
  uint32_t last = 0;
  uint32_t count = 0;

  __device__ void add(uint32_t word, uint32_t index) {
    if (word != 0) {
      first = min(first, index * 32 + __ffs(word) - 1);
      last = max(last, index * 32 + 31 - __clz(word));
      count += __popc(word);
    }
  }

  __device__ void join_warp() {
    for (int distance = 16; distance > 0; distance /= 2) {
      first = min(first, __shfl_xor_sync(kWholeWarp, first, distance));
      last = max(last, __shfl_xor_sync(kWholeWarp, last, distance));
      count += __shfl_xor_sync(kWholeWarp, count, distance);
    }
  }
};

/// A whole warp calls this. `limit` is the record from which the ring counts as full.
__device__ void harvest_tile(Table& table, Ring& ring, uint32_t slot, uint64_t key,
                             uint64_t limit) {
  const uint32_t lane = threadIdx.x % 32;
  uint4* groups = reinterpret_cast<uint4*>(table.bits[slot]);
  uint4 held[kGroups];
  Extent extent;
  for (uint32_t i = 0; i < kGroups; ++i) {
    const uint32_t group = i * 32 + lane;
    held[i] = __ldcg(groups + group);
    groups[group] = make_uint4(0, 0, 0, 0);
    extent.add(held[i].x, group * 4);
    extent.add(held[i].y, group * 4 + 1);
    extent.add(held[i].z, group * 4 + 2);
    extent.add(held[i].w, group * 4 + 3);
  }
  extent.join_warp();
  const bool is_run = extent.count == extent.last - extent.first + 1;
  const uint32_t first_group = extent.first / 128;
  const uint32_t last_group = extent.last / 128;
  constexpr uint64_t kNoRoom = UINT64_MAX;
  uint64_t index = kNoRoom;
  if (lane == 0 && extent.count != 0) {
    if (*static_cast<volatile uint64_t*>(&table.ring_head) < limit) {
      index = reserve(table, is_run ? 1 : last_group - first_group + 2);
    } else {
      atomicOr(&table.remarks[Key{key}.ticket()], kLostAccesses);
    }
  }
  index = __shfl_sync(kWholeWarp, index, 0);
  if (index != kNoRoom) {
    if (!is_run) {
      for (uint32_t i = 0; i < kGroups; ++i) {
        if (const uint32_t group = i * 32 + lane; group >= first_group && group <= last_group) {
          place(ring, index + 1 + group - first_group) = held[i];
        }
      }
      __threadfence_system();
      __syncwarp();
    }
    if (lane == 0 && is_run) {
      publish(ring, index, key, Record::Kind::Run, extent.first, extent.last);
    } else if (lane == 0) {
      publish(ring, index, key, Record::Kind::Bitmap, first_group, last_group);
    }
  }
  // The slot's next owner must find it empty.
  __threadfence();
  __syncwarp();
  if (lane == 0) {
    table.keys[slot] = 0;
  }
}

__device__ void finish(Table& table, Ring& ring, uint32_t first_ticket, uint32_t tickets) {
  for (uint32_t ticket = first_ticket + threadIdx.x; ticket < first_ticket + tickets;
       ticket += blockDim.x) {
    if (const uint32_t remarks = atomicExch(&table.remarks[ticket], 0); remarks != 0) {
      publish(ring, reserve(table, 1), Key::of(ticket).word, Record::Kind::Remarks, remarks);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    publish(ring, reserve(table, 1), Key::of(first_ticket).word, Record::Kind::Done);
  }
}

}  // namespace

extern "C" __global__ void gpufuzz_mark_boxes(Table* table, Ring* /*ring*/, uint32_t first_ticket,
                                              uint32_t tickets) {
  for (uint32_t slot = blockIdx.x * blockDim.x + threadIdx.x; slot < kBoxes;
       slot += gridDim.x * blockDim.x) {
    const uint32_t ticket = Key{__ldcg(&table->box_keys[slot])}.ticket();
    const bool is_due = ticket - first_ticket < tickets;
    for (unsigned due = __ballot_sync(kWholeWarp, is_due); due != 0; due &= due - 1) {
      const int lane = __ffs(due) - 1;
      mark_box({*table, __shfl_sync(kWholeWarp, ticket, lane)},
               table->boxes[slot / 32 * 32 + lane]);
    }
    __syncwarp();
    if (is_due) {
      // The slot's next owner must not write the box before it has been read.
      __threadfence();
      table->box_keys[slot] = 0;
    }
  }
}

extern "C" __global__ void gpufuzz_harvest(Table* table, Ring* ring, uint32_t first_ticket,
                                           uint32_t tickets) {
  uint64_t limit = 0;
  for (uint32_t slot = blockIdx.x * blockDim.x + threadIdx.x; slot < kSlots;
       slot += gridDim.x * blockDim.x) {
    const uint64_t key = __ldcg(&table->keys[slot]);
    unsigned owners = __ballot_sync(kWholeWarp, Key{key}.ticket() - first_ticket < tickets);
    if (owners != 0 && limit == 0) {
      limit = *static_cast<volatile uint64_t*>(&ring->tail) + kRingRecords - kRingSlack;
    }
    for (; owners != 0; owners &= owners - 1) {
      const int lane = __ffs(owners) - 1;
      harvest_tile(*table, *ring, slot / 32 * 32 + lane, __shfl_sync(kWholeWarp, key, lane), limit);
    }
  }
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicInc(&table->finished_blocks[first_ticket], gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last) {
    finish(*table, *ring, first_ticket, tickets);
  }
}

}  // namespace gpufuzz::races::device
