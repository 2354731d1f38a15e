#pragma once

// Makes the names and stacks in a trace readable.

#include <string>
#include <vector>

#include "backends/preload/control.h"

namespace gpufuzz::exec {

/// A name that is not mangled stays as it is.
std::string demangle(const std::string& name);

/// "function", "function at file:line", or nothing, for the fields of a native frame.
std::string name_of_frame(const std::string& path, const std::string& offset,
                          const std::string& symbol);

/// `text` as one word of a signature.
std::string as_word(const std::string& text);

/// "kernel scale::twice(int*)", "copy cuMemcpyAsync", "memset cuMemsetD8" or "a graph launch".
std::string describe_work(const std::string& name);

/// The program's frames when `record` was written, innermost first, without those of the driver
/// and of a Python interpreter. Python's own frames come before the native ones.
std::vector<std::string> host_stack(const preload::Trace& trace, const preload::Record& record);

/// A stack as lines that start with `indent`.
std::string format_stack(const std::vector<std::string>& frames, const std::string& indent);

/// Whether a Python frame is pytest's own. What has called a test is the same for every test.
bool is_test_runner(std::string_view frame);

}  // namespace gpufuzz::exec
