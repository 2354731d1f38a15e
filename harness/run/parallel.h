#pragma once

#include <cstddef>
#include <future>
#include <vector>

namespace gpufuzz {

/// Calls `task(i)` for each i below `count`, all at once, and passes on what one of them throws.
template <class Task>
void in_parallel(size_t count, Task task) {
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < count; ++i) {
    others.push_back(std::async(std::launch::async, task, i));
  }
  if (count > 0) {
    task(size_t{0});
  }
  for (auto& other : others) {
    other.get();
  }
}

}  // namespace gpufuzz
