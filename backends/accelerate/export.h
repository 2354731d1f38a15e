#pragma once

#include "backends/export/exporters.h"

namespace gpufuzz::accelerate {

Capabilities declared(const std::string& runtime, const std::string& device);

/// A Main.hs, or a module of the nofib suite.
Script write_program(const Exported& exported);

}  // namespace gpufuzz::accelerate
