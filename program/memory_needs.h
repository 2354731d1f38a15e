#pragma once

#include <cstdint>
#include <optional>

#include "program/capabilities.h"

namespace gpufuzz {

/// The device memory that a program asks for, in bytes rounded as the backend rounds them.
struct MemoryNeeds {
  uint64_t live_set = 0;           ///< The most that its handles hold at one time.
  uint64_t largest_statement = 0;  ///< The most that one statement reads and writes.
};
MemoryNeeds memory_needs(const Program& program, const MemoryModel& model);

/// The smallest cap under which the contract forbids running out of memory.
uint64_t sufficient_cap(const Program& program, const MemoryModel& model);

}  // namespace gpufuzz
