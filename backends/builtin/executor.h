#pragma once

#include "backends/builtin/runtime.h"
#include "backends/protocol/messages.h"
#include "backends/protocol/outputs.h"

namespace gpufuzz::builtin {

/// What execute() can run on that device.
Capabilities declaration(const Device& device);

/// Runs a program on a fresh runtime, as a careful user of that runtime would, and appends its
/// outputs to `outputs`. It leaves the device idle.
Report execute(Machine& machine, const Program& program, std::span<const uint8_t> inputs,
               Outputs& outputs);

}  // namespace gpufuzz::builtin
