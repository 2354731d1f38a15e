#pragma once

// Writes down what the library did, if the harness has left room for that.

#include "backends/preload/shared.h"

namespace gpufuzz::preload {

/// Adds the process and the time. It takes no lock.
void append_to_trace(Record record);

/// The same, with `text` as its name, whether or not an earlier run had that text.
void append_to_trace(Record record, const char* text);

/// The key under which the trace holds `text`. The lock must not be held.
uint64_t trace_text(const char* text);

/// Makes the next trace complete by itself. The lock must be held.
void forget_written_texts();

/// Gives `record` a name and this thread's stacks. The lock must not be held.
void describe(Record& record, const char* name);

}  // namespace gpufuzz::preload
