#include "backends/preload/races/guards.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <utility>

#include "backends/races/footprint.h"

namespace gpufuzz::races::guards {
namespace {

constexpr uint64_t kPage = 4096;
/// A system call that is given a protected page fails. So a copy of this size leaves alone a page
/// that it shares, which a file may be read into meanwhile.
constexpr uint64_t kLargeCopy = 64 << 10;
/// A step costs two signals. After this many, the pages that they were on go unguarded.
constexpr int kMostSteps = 256;
/// A program that never waits would pile them up.
constexpr size_t kMostGuards = 1024;

#ifdef __x86_64__
constexpr bool kCanStep = true;
constexpr greg_t kTrapFlag = 0x100;
greg_t* registers(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs; }
bool is_write(void* context) { return (registers(context)[REG_ERR] & 2) != 0; }
void set_stepping(void* context, bool on) {
  greg_t& flags = registers(context)[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
}
#else
constexpr bool kCanStep = false;
bool is_write(void* /*context*/) { return false; }
void set_stepping(void* /*context*/, bool /*on*/) {}
#endif

uint64_t page_below(uint64_t address) { return address / kPage * kPage; }
uint64_t page_above(uint64_t address) { return page_below(address + kPage - 1); }
bool is_inside(Range range, uint64_t address) { return address - range.begin < range.size(); }

struct Guard {
  preload::Region region;
  Range pages;
  Use use;
  Stamp copy;
  int steps = 0;

  bool has_byte(uint64_t address) const {
    uint64_t offset = address - region.address;
    offset = region.slices > 1 && region.slice_pitch != 0 ? offset % region.slice_pitch : offset;
    const uint64_t row = region.rows > 1 && region.pitch != 0 ? offset / region.pitch : 0;
    return is_inside({region.address, region.end()}, address) && row < region.rows &&
           offset - row * region.pitch < region.width;
  }
};

struct Block {
  uint64_t context;
  Range bytes;
  Range pages;
};

struct State {
  std::mutex mutex;
  void (*on_access)(uint64_t, Use) = nullptr;
  std::vector<Block> blocks;
  std::vector<Guard> guards;
  struct sigaction other_on_fault {};
  struct sigaction other_on_trap {};
};

/// Never destroyed, since a fault can come until the very end.
State& state() {
  static auto* const it = new State;
  return *it;
}

std::atomic<bool> any_guard{false};
thread_local bool is_inside_driver = false;
/// The pages that this thread's present instruction was let into. A gather can need sixteen.
thread_local std::array<uint64_t, 16> opened_pages;
thread_local size_t opened_count = 0;

void protect(Range pages, int protection) {
  if (pages.begin < pages.end) {
    mprotect(reinterpret_cast<void*>(pages.begin), pages.size(), protection);
  }
}

/// Gives the pages the protection that their guards ask for. Those that stay guarded are never open
/// in between.
void refresh(Range pages) {
  for (uint64_t at = pages.begin; at < pages.end;) {
    int protection = PROT_READ | PROT_WRITE;
    uint64_t end = pages.end;
    for (const Guard& guard : state().guards) {
      if (is_inside(guard.pages, at)) {
        protection &= guard.use == Use::Read ? PROT_READ : PROT_NONE;
        end = std::min(end, guard.pages.end);
      } else if (guard.pages.begin > at) {
        end = std::min(end, guard.pages.begin);
      }
    }
    protect({at, end}, protection);
    at = end;
  }
}

template <class Predicate>
void lift_if(Predicate chosen) {
  std::vector<Range> lifted;
  std::erase_if(state().guards, [&](const Guard& guard) {
    const bool goes = chosen(guard);
    if (goes && (lifted.empty() || lifted.back() != guard.pages)) {
      lifted.push_back(guard.pages);
    }
    return goes;
  });
  std::ranges::for_each(lifted, refresh);
  any_guard = !state().guards.empty();
}

/// Hands a signal that is not ours to whoever handled it before.
void pass_on(const struct sigaction& other, int signal, siginfo_t* info, void* context) {
  // A handler that has printed a traceback puts back the one before it, which is ours, and raises
  // the signal again.
  static thread_local bool is_passing = false;
  if (other.sa_handler == SIG_DFL || other.sa_handler == SIG_IGN ||
      (is_passing && info->si_code <= 0)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  is_passing = true;
  if ((other.sa_flags & SA_SIGINFO) != 0) {
    other.sa_sigaction(signal, info, context);
  } else {
    other.sa_handler(signal);
  }
  is_passing = false;
}

enum class Fault : uint8_t { Foreign, Harmless, Conflict };

Fault settle(uint64_t address, Use use, void* context) {
  const std::lock_guard lock(state().mutex);
  const Range page{page_below(address), page_below(address) + kPage};
  if (std::ranges::none_of(state().blocks,
                           [&](const Block& it) { return is_inside(it.pages, address); })) {
    return Fault::Foreign;
  }
  const auto forbids = [&](const Guard& it) {
    return is_inside(it.pages, address) && conflicts(it.use, use);
  };
  const auto is_hit = [&](const Guard& it) { return forbids(it) && it.has_byte(address); };
  const bool conflict = !is_inside_driver && std::ranges::any_of(state().guards, is_hit);
  lift_if([&](const Guard& it) { return is_inside_driver ? forbids(it) : is_hit(it); });
  for (Guard& guard : state().guards) {
    if (forbids(guard) && ++guard.steps > kMostSteps) {
      const Range before = guard.pages;
      guard.pages = page.begin == before.begin ? Range{page.end, before.end}
                                               : Range{before.begin, page.begin};
      refresh(before);
    }
  }
  if (std::ranges::any_of(state().guards, forbids)) {
    protect(page, PROT_READ | PROT_WRITE);
    opened_pages[opened_count++ % opened_pages.size()] = page.begin;
    set_stepping(context, true);
  } else {
    refresh(page);
  }
  return conflict ? Fault::Conflict : Fault::Harmless;
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_error = errno;
  const auto address = reinterpret_cast<uint64_t>(info->si_addr);
  const Use use = is_write(context) ? Use::Write : Use::Read;
  const Fault fault = info->si_code == SEGV_ACCERR ? settle(address, use, context) : Fault::Foreign;
  if (fault == Fault::Foreign) {
    pass_on(state().other_on_fault, signal, info, context);
  } else if (fault == Fault::Conflict) {
    state().on_access(address, use);
  }
  errno = saved_error;
}

void on_trap(int signal, siginfo_t* info, void* context) {
  if (opened_count == 0) {
    return pass_on(state().other_on_trap, signal, info, context);
  }
  const int saved_error = errno;
  set_stepping(context, false);
  const std::lock_guard lock(state().mutex);
  for (size_t i = std::min(std::exchange(opened_count, 0), opened_pages.size()); i-- > 0;) {
    refresh({opened_pages[i], opened_pages[i] + kPage});
  }
  errno = saved_error;
}

/// The program may have put a handler of its own there since the last guard.
void take_signal(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& other) {
  struct sigaction present {};
  sigaction(signal, nullptr, &present);
  if (present.sa_sigaction != handler) {
    other = present;
    struct sigaction ours {};
    ours.sa_sigaction = handler;
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | (present.sa_flags & SA_ONSTACK);
    sigaction(signal, &ours, nullptr);
  }
}

template <class Predicate>
void remove_blocks_if(Predicate chosen) {
  const std::lock_guard lock(state().mutex);
  std::erase_if(state().blocks, [&](const Block& block) {
    if (chosen(block)) {
      lift_if([&](const Guard& it) { return is_inside(block.bytes, it.region.address); });
    }
    return chosen(block);
  });
}

void lift_all() {
  lift_if([](const Guard& /*guard*/) { return true; });
}

}  // namespace

void start(void (*on_access)(uint64_t, Use)) {
  state().on_access = kCanStep ? on_access : nullptr;
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   lift_all();
                   state().blocks.clear();
                   state().mutex.unlock();
                 });
}

void stop() {
  const std::lock_guard lock(state().mutex);
  lift_all();
  state().blocks.clear();
  state().on_access = nullptr;
}

void add_block(uint64_t context, uint64_t address, uint64_t bytes, bool owns_pages) {
  const Range pages = owns_pages ? Range{page_below(address), page_above(address + bytes)}
                                 : Range{page_above(address), page_below(address + bytes)};
  const std::lock_guard lock(state().mutex);
  if (state().on_access != nullptr && pages.begin < pages.end) {
    state().blocks.push_back({context, {address, address + bytes}, pages});
  }
}

void remove_block(uint64_t address) {
  remove_blocks_if([&](const Block& it) { return it.bytes.begin == address; });
}

void forget_blocks_of(uint64_t context) {
  remove_blocks_if([&](const Block& it) { return it.context == context; });
}

void place(const preload::Region& region, Use use, Stamp copy) {
  const std::lock_guard lock(state().mutex);
  const auto block = std::ranges::find_if(
      state().blocks, [&](const Block& it) { return is_inside(it.bytes, region.address); });
  if (block == state().blocks.end() || state().guards.size() >= kMostGuards) {
    return;
  }
  Range pages = region.bytes() < kLargeCopy
                    ? Range{page_below(region.address), page_above(region.end())}
                    : Range{page_above(region.address), page_below(region.end())};
  pages = {std::max(pages.begin, block->pages.begin), std::min(pages.end, block->pages.end)};
  if (pages.begin < pages.end) {
    take_signal(SIGSEGV, on_fault, state().other_on_fault);
    take_signal(SIGTRAP, on_trap, state().other_on_trap);
    state().guards.push_back({region, pages, use, copy});
    any_guard = true;
    refresh(pages);
  }
}

void lift_finished(const Clock& finished) {
  if (any_guard) {
    const std::lock_guard lock(state().mutex);
    lift_if([&](const Guard& it) { return finished.covers(it.copy); });
  }
}

InsideDriver::InsideDriver() { is_inside_driver = true; }

InsideDriver::~InsideDriver() { is_inside_driver = false; }

void unblock_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGSEGV);
  sigaddset(&signals, SIGTRAP);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace gpufuzz::races::guards
