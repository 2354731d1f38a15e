#pragma once

#include <algorithm>

#include "backends/protocol/process.h"
#include "harness/run/interrupt.h"
#include "program/text.h"

namespace gpufuzz {

/// When a piece of work has to stop. Every deadline also passes at an interrupt.
struct Deadline {
  Clock::time_point at = Clock::time_point::max();

  static Deadline after(Duration limit) { return {Clock::now() + limit}; }

  bool passed() const { return interrupted() || Clock::now() > at; }

  /// This deadline, or `limit` from now if that comes first.
  Deadline within(Duration limit) const { return {std::min(at, Clock::now() + limit)}; }

  Deadline extended(Duration extra) const {
    return {at == Clock::time_point::max() ? at : at + extra};
  }
};

}  // namespace gpufuzz
