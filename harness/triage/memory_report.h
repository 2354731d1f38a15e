#pragma once

#include <cstdint>
#include <string>

#include "backends/preload/control.h"

namespace gpufuzz::exec {

/// Three digits and a unit: "1.50 MiB".
std::string rough_size(uint64_t bytes);

/// What held the memory when the last request of a run was refused. `trace` was taken with
/// `trace_memory`, and `cap` is 0 if the card itself was full.
std::string report_memory(const preload::Trace& trace, uint64_t cap);

}  // namespace gpufuzz::exec
