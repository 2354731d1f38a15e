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

/// One axis of the walk over a box's rows, which goes like an odometer.
struct Axis {
  int64_t at = 0;
  int64_t restart = 0;
  int64_t end = 1;
  int step = 1;
  uint64_t extent = 1;
  uint64_t stride = 0;
};

/// Elements outside the tensor are not read.
__device__ inline void mark_box(const Launch& launch, const Box& box) {
  const TensorMap map(box.map);
  if (!map.is_understood()) {
    return launch.remark(kLostAccesses);
  }
  launch.remark(kSawTensorLoad);
  const int32_t(&start)[5] = box.start;
  Axis axes[4];
  int rows = map.is_im2col() ? map.pixels() : 1;
#pragma unroll
  for (int i = 1; i < 5; ++i) {
    if (i >= map.rank()) {
      continue;
    }
    Axis& axis = axes[i - 1];
    axis = {start[i],
            start[i],
            start[i] + map.box(i),
            map.step(i),
            static_cast<uint64_t>(map.extent(i)),
            map.stride(i)};
    if (!map.is_im2col()) {
      rows *= (map.box(i) + axis.step - 1) / axis.step;
    } else if (i + 1 < map.rank()) {
      const int offset =
          box.offsets >> map.packed_bits() * (i - 1) & ((1U << map.packed_bits()) - 1);
      axis.at += offset;
      axis.restart = map.corner(i, false) + offset;
      axis.end = map.extent(i) + map.corner(i, true) + offset;
    } else {
      axis.end = INT64_MAX;
    }
  }
  const int64_t first = max(start[0], 0);
  const int64_t count = min(start[0] + int64_t{map.box(0)}, map.extent(0)) - first;
  while (rows > 0 && count > 0) {
    uint64_t line = map.base() + first;
    bool inside = true;
#pragma unroll
    for (int i = 1; i < 4; ++i) {
      inside &= static_cast<uint64_t>(axes[i].at) < axes[i].extent;
      line += axes[i].at * axes[i].stride;
    }
    Axis& inner = axes[0];
    do {
      if (inside && static_cast<uint64_t>(inner.at) < inner.extent) {
        launch.mark(Use::Read, map.size_log(), line + inner.at * inner.stride, count);
      }
    } while (--rows > 0 && (inner.at += inner.step) < inner.end);
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      if (axes[i].at >= axes[i].end) {
        axes[i].at = axes[i].restart;
        axes[i + 1].at += axes[i + 1].step;
      }
    }
  }
}

}  // namespace gpufuzz::races::device
