#pragma once

// The elements that a tensor-map load reads.
//
// NVIDIA calls a CUtensorMap opaque, but cuDNN and cuBLAS fill theirs without the driver, so only
// the map itself can say what it describes. The fields below are those that cuTensorMapEncodeTiled
// and cuTensorMapEncodeIm2col write for sm_90. The GPU tests hold them against both.

#include "backends/preload/races/device/marks.cuh"

namespace gpufuzz::races::device {

class TensorMap {
 public:
  __device__ explicit TensorMap(const uint32_t* words) {
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      words_[i] = words[i];
    }
  }

  /// Interleaved layouts and elements of less than a byte are not.
  __device__ bool is_understood() const { return field(2, 11, 2) == 0 && type() <= 10; }
  __device__ bool is_im2col() const { return field(2, 0, 1) != 0; }
  __device__ int rank() const { return field(2, 4, 3) + 1; }
  __device__ uint32_t size_log() const { return 0x13221332210ULL >> 4 * type() & 3; }

  /// Addresses and strides count elements.
  __device__ uint64_t base() const { return (words_[0] | uint64_t{words_[1]} << 32) >> size_log(); }
  __device__ uint64_t stride(int axis) const {
    return (words_[2 + axis] | uint64_t{field(7, 4 * (axis - 1), 4)} << 32) << 4 >> size_log();
  }
  __device__ int64_t extent(int axis) const { return words_[8 + axis] + int64_t{1}; }
  __device__ int step(int axis) const { return field(13, 3 * axis, 3) + 1; }
  __device__ int box(int axis) const {
    return (axis == 0 ? field(13, 24, 8) : field(14, 8 * (axis - 1), 8)) + 1;
  }

  /// Of an im2col map, which packs a number for each spatial axis into 16 bits.
  __device__ int pixels() const { return field(15, 0, 10) + 1; }
  __device__ int packed_bits() const { return rank() == 3 ? 16 : rank() == 4 ? 8 : 5; }
  __device__ int corner(int axis, bool upper) const {
    const int unused = 32 - packed_bits();
    return static_cast<int32_t>(words_[14] >> (upper ? 16 : 0) >> packed_bits() * (axis - 1)
                                                                      << unused) >>
           unused;
  }

 private:
  __device__ uint32_t field(int word, int first, int bits) const {
    return words_[word] >> first & ((1U << bits) - 1);
  }
  __device__ uint32_t type() const { return field(2, 7, 4); }

  uint32_t words_[16];
};

/// One axis of the walk over a box's rows, which goes like an odometer: from `start` to below
/// `end` the first time round, and from `restart` after that.
struct Axis {
  int start;
  int restart;
  int end;
  int step;

  __device__ int places_from(int first) const { return max((end - first + step - 1) / step, 1); }

  /// Where it stands after `steps`, which become those that the next axis takes.
  __device__ int after(int& steps) const {
    const int later = steps - places_from(start);
    const int place =
        later < 0 ? start + steps * step : restart + later % places_from(restart) * step;
    steps = later < 0 ? 0 : later / places_from(restart) + 1;
    return place;
  }
};

__device__ inline Axis axis_of(const TensorMap& map, const Box& box, int i) {
  const int start = box.start[i];
  if (!map.is_im2col()) {
    return {start, start, start + map.box(i), map.step(i)};
  }
  if (i + 1 == map.rank()) {
    return {start, start, start + map.pixels() * map.step(i), map.step(i)};
  }
  const int offset = box.offsets >> map.packed_bits() * (i - 1) & ((1U << map.packed_bits()) - 1);
  return {start + offset, map.corner(i, false) + offset,
          static_cast<int>(map.extent(i)) + map.corner(i, true) + offset, map.step(i)};
}

/// A whole warp calls this, and its lanes share the rows. Elements outside the tensor are not read.
__device__ inline void mark_box(const Launch& launch, const Box& box) {
  const int lane = threadIdx.x % 32;
  const TensorMap map(box.map);
  if (lane == 0) {
    launch.remark(map.is_understood() ? kSawTensorLoad : kLostAccesses);
  }
  const int64_t first = max(box.start[0], 0);
  const int64_t count = min(box.start[0] + int64_t{map.box(0)}, map.extent(0)) - first;
  if (!map.is_understood() || count <= 0) {
    return;
  }
  Axis axes[5];
  int rows = map.is_im2col() ? map.pixels() : 1;
#pragma unroll
  for (int i = 1; i < 5; ++i) {
    if (i < map.rank()) {
      axes[i] = axis_of(map, box, i);
      rows *= map.is_im2col() ? 1 : axes[i].places_from(axes[i].start);
    }
  }
  for (int row = lane; row < rows; row += 32) {
    uint64_t element = map.base() + first;
    bool inside = true;
    int steps = row;
#pragma unroll
    for (int i = 1; i < 5; ++i) {
      if (i < map.rank()) {
        const int64_t place = axes[i].after(steps);
        inside &= place >= 0 && place < map.extent(i);
        element += place * map.stride(i);
      }
    }
    if (inside) {
      launch.mark(Use::Read, map.size_log(), element, count);
    }
  }
}

}  // namespace gpufuzz::races::device
