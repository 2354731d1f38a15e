#pragma once

#include "program/capabilities.h"

// What the worker and the exporter agree on.
namespace gpufuzz::sycl_backend {

constexpr int kQueues = 4;

constexpr bool is_in_order(int queue) { return queue % 2 == 1; }

/// Whether all of its arrays are in USM, and not in buffers. One input with `via=usm` does that.
bool uses_usm(const Program& program);

Capabilities declared(const std::string& runtime, const std::string& device);

}  // namespace gpufuzz::sycl_backend
