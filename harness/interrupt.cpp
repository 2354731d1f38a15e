#include "harness/interrupt.h"

#include <atomic>
#include <csignal>

namespace gpufuzz {
namespace {

std::atomic<bool> interrupt_seen{false};

extern "C" void note_interrupt(int /*signal*/) { interrupt_seen = true; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note_interrupt);
  std::signal(SIGTERM, note_interrupt);
  std::signal(SIGPIPE, SIG_IGN);
}

bool interrupted() { return interrupt_seen; }

}  // namespace gpufuzz
