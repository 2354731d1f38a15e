#pragma once

namespace gpufuzz {

/// Makes Ctrl-C and SIGTERM ask for an orderly end, and a broken pipe an ordinary write error.
void catch_interrupts();

/// Whether an orderly end was asked for. Long loops poll this.
bool interrupted();

}  // namespace gpufuzz
