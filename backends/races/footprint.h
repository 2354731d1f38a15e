#pragma once

// The bytes that a piece of work touches.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backends/races/report.h"

namespace gpufuzz::races {

/// Whether the order of two such accesses to one byte matters.
constexpr bool conflicts(Use x, Use y) { return x != y || x == Use::Write; }

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// A bit for each element of 2^size_log bytes, from `origin` on.
struct Bitmap {
  uint64_t origin = 0;
  uint32_t size_log = 0;
  std::vector<uint64_t> words;

  bool operator==(const Bitmap&) const = default;
};

/// Which bytes of a range are meant. Null means all.
using Mask = std::shared_ptr<const Bitmap>;

struct Piece {
  Range range;
  Use use = Use::Read;
  Mask mask;
};

/// The first run of the mask's bytes in `within`.
std::optional<Range> first_run(const Mask& mask, Range within);

/// The bytes of `within` that both masks have: the first of them, and how many there are.
struct Overlap {
  uint64_t first = 0;
  uint64_t bytes = 0;
};
Overlap overlap(const Mask& x, const Mask& y, Range within);

class Footprint {
 public:
  void add(Range range, Use use);
  /// A bitmap of a few runs is stored as those.
  void add_bitmap(Bitmap bitmap, Use use);

  bool empty() const { return pieces_.empty(); }

  /// Gives up the pieces, writes first and reads last, with adjacent ranges joined.
  std::vector<Piece> take_pieces();

 private:
  std::vector<Piece> pieces_;
};

}  // namespace gpufuzz::races
