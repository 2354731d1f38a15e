#pragma once

#include <span>

#include "backends/protocol/messages.h"
#include "backends/protocol/outputs.h"
#include "backends/sycl/device.h"

namespace gpufuzz::sycl_backend {

/// Runs a validated program, and appends its outputs.
Report execute(Device& device, const Program& program, bool scrub, std::span<const uint8_t> inputs,
               Outputs& outputs);

}  // namespace gpufuzz::sycl_backend
