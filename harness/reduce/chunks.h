#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace gpufuzz {

/// The chunking loop that all reduction shares. It offers runs of items, first all of them and
/// then ever shorter ones, from the back to the front, to `try_chunk(first, last)`, which returns
/// whether it changed them. `count()` gives the number of items, which a change may lower.
/// Returns whether anything changed.
template <class Count, class Try>
bool sweep_chunks(Count count, Try try_chunk) {
  bool changed = false;
  for (size_t length = count(); length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
    for (size_t last = count(); last > 0;) {
      const size_t first = last - std::min(length, last);
      changed |= try_chunk(first, last);
      last = std::min(first, count());
    }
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
