#pragma once

#include "backends/export/exporters.h"

// A Python worker runs a program by writing it as source, so its own code also writes the exports.
namespace gpufuzz::python {

Capabilities declared(const std::string& runtime, const std::string& device);

Script write_script(const Exported& exported);

}  // namespace gpufuzz::python
