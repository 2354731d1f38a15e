#pragma once

#include "backends/export/exporters.h"
#include "backends/kernels/kernel.h"

namespace gpufuzz::sycl_backend {

/// A C++ file with the same command groups as the worker submits.
Script write_program(const Exported& exported);

/// The lines of work item `i`, which reads `a`, `b` and `c`, and writes `out`.
std::vector<std::string> kernel_lines(const kernels::Kernel& kernel, size_t operands);

std::string type_name(DType dtype);
std::string literal(Number number, DType dtype);

}  // namespace gpufuzz::sycl_backend
