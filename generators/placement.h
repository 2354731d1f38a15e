#pragma once

#include "program/capabilities.h"
#include "program/random.h"

// On which stream each statement of a program runs, and through which of the runtime's calls.
namespace gpufuzz {

int draw_stream_count(const Capabilities& backend, Random& random);

/// Gives each value statement a stream, and some of them one of the `offered` hints.
void place_statements(Program& program, int streams, Hints offered, Random& random);

enum class CallsOf : uint8_t { Everything, Transfers };

/// Each case has its own choice of the runtime's calls, and keeps to it most of the time.
void choose_calls(Program& program, const Capabilities& backend, int streams, CallsOf which,
                  Random& random);

}  // namespace gpufuzz
