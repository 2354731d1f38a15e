#pragma once

// What patched kernels and the harvest kernel do on a real device.

#include "backends/preload/races/device/layout.h"

namespace gpufuzz::stand_in {

/// sanitizer.cpp sets these when the race checker subscribes.
inline void (*on_module_load)(void* module) = nullptr;
/// Returns the data for the kernel's patches.
inline const void* (*on_launch)(void* module, const char* kernel) = nullptr;

void mark_word(const void* patch_data, races::device::Use use, const void* address);
void harvest(races::device::Ring& ring, uint32_t first_ticket, uint32_t tickets);

}  // namespace gpufuzz::stand_in
