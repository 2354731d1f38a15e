#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gpufuzz {

/// The order in which all reduction offers runs of items: first all of them and then ever shorter
/// ones, from the back to the front, so that a change never moves the items that are still to come.
class Chunk {
 public:
  Chunk(size_t count, size_t length) : length_(std::min(count, length)), last_(count) {}

  bool done() const { return length_ == 0 || last_ == 0; }
  size_t first() const { return last_ - std::min(length_, last_); }
  size_t last() const { return last_; }

  /// `count` is the number of items now, which a change may have lowered.
  void advance(size_t count) {
    last_ = std::min(first(), count);
    if (last_ == 0) {
      length_ = length_ == 1 ? 0 : (length_ + 1) / 2;
      last_ = count;
    }
  }

 private:
  size_t length_;
  size_t last_;
};

/// Offers each chunk to `try_chunk(first, last)`, which returns whether it changed the items.
/// `count()` gives their number. Returns whether anything changed.
template <class Count, class Try>
bool sweep_chunks(Count count, Try try_chunk) {
  bool changed = false;
  for (Chunk chunk(count(), count()); !chunk.done(); chunk.advance(count())) {
    changed |= try_chunk(chunk.first(), chunk.last());
  }
  return changed;
}

/// A subsequence of `items` for which `still_fails` holds, and from which no one item can go.
template <class Item, class Predicate>
std::vector<Item> minimise(std::vector<Item> items, Predicate still_fails) {
  const auto try_without = [&](size_t first, size_t last) {
    std::vector<Item> rest = items;
    rest.erase(rest.begin() + first, rest.begin() + last);
    if (!still_fails(rest)) {
      return false;
    }
    items = std::move(rest);
    return true;
  };
  while (sweep_chunks([&] { return items.size(); }, try_without) && items.size() > 1) {
  }
  return items;
}

}  // namespace gpufuzz
