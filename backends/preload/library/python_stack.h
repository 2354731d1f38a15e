#pragma once

// The calling thread's Python stack, read without the interpreter lock, which a runtime has usually
// let go of by the time that it calls the driver. The race checker is built with this too.

#include <cstdint>
#include <optional>

namespace gpufuzz::preload {

/// Tells Python stacks apart at next to no cost. It is 0 on a thread that runs no Python, and
/// nothing for a version whose structures are unknown.
std::optional<uint64_t> python_fingerprint();

/// `text` is a fresh TextBuffer's. Returns false if this thread has no Python stack, or the
/// interpreter does not show it.
bool print_python_stack(char* text);

}  // namespace gpufuzz::preload
