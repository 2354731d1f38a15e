#pragma once

// For a process that runs many tests, each of which is to look like a program of its own.

namespace gpufuzz::preload {

/// What gpufuzz_attach does.
bool attach_late(const char* control, const char* checker, const char* sanitizer);

/// What gpufuzz_settle does.
void settle();

}  // namespace gpufuzz::preload
