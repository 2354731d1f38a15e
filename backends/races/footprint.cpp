#include "backends/races/footprint.h"

#include <algorithm>
#include <bit>
#include <tuple>

namespace gpufuzz::races {
namespace {

uint64_t end_of(const Bitmap& bitmap) {
  return bitmap.origin + (bitmap.words.size() * 64 << bitmap.size_log);
}

/// The first byte from `address` on whose bit has this value, or the bitmap's end.
uint64_t find_bit(const Bitmap& bitmap, uint64_t address, bool value) {
  for (uint64_t bit = (address - bitmap.origin) >> bitmap.size_log; bit / 64 < bitmap.words.size();
       bit = (bit | 63) + 1) {
    const uint64_t word = bitmap.words[bit / 64];
    if (const uint64_t rest = (value ? word : ~word) >> bit % 64; rest != 0) {
      return std::max(address, bitmap.origin + ((bit + std::countr_zero(rest)) << bitmap.size_log));
    }
  }
  return end_of(bitmap);
}

int rank_of(Use use) {
  switch (use) {
    case Use::Write:
      return 0;
    case Use::Atomic:
      return 1;
    case Use::Read:
      break;
  }
  return 2;
}

}  // namespace

std::optional<Range> first_run(const Mask& mask, Range within) {
  if (mask != nullptr) {
    within = {std::max(within.begin, mask->origin), std::min(within.end, end_of(*mask))};
    if (within.begin < within.end) {
      within.begin = find_bit(*mask, within.begin, true);
      within.end = std::min(within.end, find_bit(*mask, within.begin, false));
    }
  }
  return within.begin < within.end ? std::optional(within) : std::nullopt;
}

Overlap overlap(const Mask& x, const Mask& y, Range within) {
  Overlap found;
  while (auto run = first_run(x, within)) {
    while (const auto common = first_run(y, *run)) {
      found.first = found.bytes == 0 ? common->begin : found.first;
      found.bytes += common->size();
      run->begin = common->end;
    }
    within.begin = run->end;
  }
  return found;
}

void Footprint::add(Range range, Use use) {
  if (range.begin < range.end) {
    pieces_.push_back({range, use});
  }
}

void Footprint::add_bitmap(Bitmap bitmap, Use use) {
  constexpr size_t kFewRuns = 8;
  const Mask mask = std::make_shared<const Bitmap>(std::move(bitmap));
  const size_t before = pieces_.size();
  Range rest{mask->origin, end_of(*mask)};
  while (const auto run = first_run(mask, rest)) {
    if (pieces_.size() - before == kFewRuns) {
      pieces_.resize(before + 1);
      pieces_.back() = {{pieces_.back().range.begin, rest.end}, use, mask};
      return;
    }
    pieces_.push_back({*run, use});
    rest.begin = run->end;
  }
}

std::vector<Piece> Footprint::take_pieces() {
  std::ranges::sort(pieces_, {}, [](const Piece& it) {
    return std::tuple(rank_of(it.use), it.mask != nullptr, it.range.begin);
  });
  std::vector<Piece> joined;
  for (Piece& piece : pieces_) {
    Piece* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && last->use == piece.use && !last->mask && !piece.mask &&
        piece.range.begin <= last->range.end) {
      last->range.end = std::max(last->range.end, piece.range.end);
    } else {
      joined.push_back(std::move(piece));
    }
  }
  pieces_ = {};
  return joined;
}

}  // namespace gpufuzz::races
