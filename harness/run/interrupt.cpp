#include "harness/run/interrupt.h"

#include <atomic>
#include <csignal>

#include "backends/protocol/channel.h"

namespace gpufuzz {
namespace {

constexpr auto kInterruptGrace = std::chrono::seconds(3);

std::atomic<Clock::time_point> interrupted_at{Clock::time_point::max()};
std::atomic<int> keyboard_interrupts{0};

extern "C" void note_interrupt(int signal) {
  keyboard_interrupts += signal == SIGINT ? 1 : 0;
  auto never = Clock::time_point::max();
  interrupted_at.compare_exchange_strong(never, Clock::now());
}

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note_interrupt);
  std::signal(SIGTERM, note_interrupt);
  if (std::signal(SIGHUP, note_interrupt) == SIG_IGN) {
    std::signal(SIGHUP, SIG_IGN);  // As nohup asked.
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool interrupted() { return interrupted_at.load() != Clock::time_point::max(); }

void stop_waiting_after_interrupts() {
  abandon_waits_when([] {
    return interrupted() &&
           (keyboard_interrupts > 1 || Clock::now() - interrupted_at.load() > kInterruptGrace);
  });
}

}  // namespace gpufuzz
