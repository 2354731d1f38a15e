#pragma once

namespace gpufuzz {

/// Makes Ctrl-C, SIGTERM and a hang-up ask for an orderly end, and makes a broken pipe and a file
/// past its size limit ordinary write errors.
void catch_interrupts();

/// Whether an orderly end was asked for. Long loops poll this.
bool interrupted();

/// Makes any wait for a worker throw Abandoned 3 s after an interrupt, or at a second Ctrl-C. A
/// scheduler kills soon after it asks, and a worker can take minutes to start or to time out.
void stop_waiting_after_interrupts();

}  // namespace gpufuzz
