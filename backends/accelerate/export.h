#pragma once

#include "backends/export/exporters.h"

namespace gpufuzz::accelerate {

/// As src/Main.hs and ptx/Ptx.hs declare it.
Capabilities declared(const std::string& runtime, const std::string& device);

/// A Main.hs.
std::string write_program(const Exported& exported);

}  // namespace gpufuzz::accelerate
