#pragma once

#include "backends/preload/control.h"
#include "harness/run/schedule.h"

namespace gpufuzz::exec {

/// The modes that can be put on a program from below. The others live inside a runtime.
constexpr StressModes kExecModes{Stress::Stall, Stress::Poison, Stress::Evict, Stress::FailAlloc,
                                 Stress::SmallHeap};

/// The stress for run `index` of a search, given what the command does when calm.
Actions propose(int64_t index, StressModes modes, const preload::RunCounts& calm);

}  // namespace gpufuzz::exec
