#pragma once

#include <memory>
#include <span>

#include "backends/protocol/process.h"

namespace gpufuzz {

/// The descriptor on which a worker finds the memory that it may share with the harness.
constexpr int kWorkerArrays = 5;

/// A file in memory, through which inputs and outputs travel faster than through a pipe.
class SharedArrays {
 public:
  /// Maps the whole file. It is empty if that fails.
  explicit SharedArrays(const Descriptor& file);

  /// Gives the file its size first. It is empty if the system's limits forbid that.
  static SharedArrays create(const Descriptor& file);

  std::span<uint8_t> bytes() const {
    return {start_.get(), start_ ? start_.get_deleter().size : 0};
  }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* start) const;
  };

  std::unique_ptr<uint8_t, Unmap> start_{nullptr, Unmap{0}};
};

}  // namespace gpufuzz
