#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "program/types.h"

namespace gpufuzz {

/// Where a worker puts a run's outputs.
class Outputs {
 public:
  /// If they do not fit `shared`, they become the reply's payload.
  explicit Outputs(std::span<uint8_t> shared = {}) : shared_(shared) {}

  void append(std::span<const uint8_t> bytes) {
    if (payload_.empty() && bytes.size() <= shared_.size() - used_) {
      if (bytes.data() != shared_.data() + used_) {
        std::copy_n(bytes.data(), bytes.size(), shared_.data() + used_);
      }
      used_ += bytes.size();
      return;
    }
    payload_.insert(payload_.end(), shared_.data(), shared_.data() + std::exchange(used_, 0));
    payload_.insert(payload_.end(), bytes.begin(), bytes.end());
  }

  /// Appending bytes that have been put in their place here costs nothing.
  std::span<uint8_t> room() const { return shared_; }

  size_t shared_bytes() const { return used_; }
  const Bytes& payload() const { return payload_; }

 private:
  std::span<uint8_t> shared_;
  size_t used_ = 0;
  Bytes payload_;
};

}  // namespace gpufuzz
