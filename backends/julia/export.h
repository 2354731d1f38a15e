#pragma once

#include "backends/export/exporters.h"

namespace gpufuzz::julia {

Capabilities declared(const std::string& runtime, const std::string& device);

/// A script with the same calls as interpreter.jl makes.
Script write_program(const Exported& exported);

}  // namespace gpufuzz::julia
