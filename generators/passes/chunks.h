#pragma once

#include <algorithm>
#include <cstddef>

namespace gpufuzz {

/// The order in which all reduction offers runs of items: first all of them and then ever shorter
/// ones, from the back to the front, so that a change never moves the items that are still to come.
class Chunk {
 public:
  Chunk(size_t count, size_t length, size_t shortest = 1)
      : length_(std::min(count, length)), last_(count), shortest_(std::max<size_t>(shortest, 1)) {}

  bool done() const { return length_ < shortest_ || last_ == 0; }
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
  size_t shortest_;
};

}  // namespace gpufuzz
