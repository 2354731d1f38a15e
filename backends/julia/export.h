#pragma once

#include "backends/export/exporters.h"

namespace gpufuzz::julia {

/// As serve.jl declares it.
Capabilities declared(const std::string& runtime, const std::string& device);

/// A script with the same calls as interpreter.jl makes.
std::string write_program(const Exported& exported);

}  // namespace gpufuzz::julia
