#include "backends/preload/library/state.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace gpufuzz::preload {
namespace {

constinit Shared private_copy{};
constinit std::atomic<Shared*> attached{nullptr};
constinit std::atomic<bool> driver_used{false};
pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
uint32_t number_of_process = 0;
Account* account_of_process = nullptr;

Shared* map_control_file(const char* path) {
  if (path == nullptr) {
    return nullptr;
  }
  const int file = open(path, O_RDWR | O_CLOEXEC);
  struct stat status {};
  void* memory = MAP_FAILED;
  if (file >= 0) {
    if (fstat(file, &status) == 0 && static_cast<size_t>(status.st_size) >= sizeof(Shared)) {
      memory = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    close(file);
  }
  if (memory != MAP_FAILED && static_cast<Shared*>(memory)->size == sizeof(Shared)) {
    return static_cast<Shared*>(memory);
  }
  dprintf(STDERR_FILENO, "gpufuzz: cannot use %s, so this process runs without stress\n", path);
  return nullptr;
}

void attach() {
  Shared* mapped = map_control_file(std::getenv(kControlVariable));
  attached = mapped != nullptr ? mapped : &private_copy;
}

Account* open_account() {
  shared().close_dead_accounts();
  for (Account& account : shared().accounts) {
    if (account.process_id == getpid()) {
      shared().close(account);  // Left by the program that this one replaced with exec.
    }
  }
  for (Account& account : shared().accounts) {
    if (int unused = 0; account.process_id.compare_exchange_strong(unused, getpid())) {
      return &account;
    }
  }
  return nullptr;
}

// A constructor, because the program may clear its environment before it first uses CUDA.
[[gnu::constructor]] void start_library() {
  shared();
  pthread_atfork([] { pthread_mutex_lock(&table_mutex); },
                 [] { pthread_mutex_unlock(&table_mutex); },
                 [] {
                   driver_used = false;
                   account_of_process = nullptr;
                   pthread_mutex_unlock(&table_mutex);
                 });
}

}  // namespace

Shared& shared() {
  if (attached.load(std::memory_order_acquire) == nullptr) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
  }
  return *attached.load(std::memory_order_acquire);
}

bool is_steered() { return &shared() != &private_copy; }

bool attach_to(const char* control) {
  Shared* mapped = is_steered() ? nullptr : map_control_file(control);
  if (mapped != nullptr) {
    const Lock lock;
    attached = mapped;
    driver_used = false;
    account_of_process = nullptr;
  }
  return mapped != nullptr;
}

void note_driver_use() {
  if (driver_used.load(std::memory_order_acquire)) {
    return;
  }
  find_driver_calls();
  const Lock lock;
  if (!driver_used) {
    number_of_process = shared()[Counter::kProcesses]++;
    account_of_process = open_account();
    driver_used = true;
  }
}

uint32_t process_number() { return number_of_process; }

Account* own_account() { return account_of_process; }

void report_failure(const char* what, Result cause) {
  const bool programs_fault =
      cause == kDeinitialised || (cause >= kIllegalAddress && cause <= kLaunchFailed);
  const char* name = nullptr;
  driver.error_name(cause, &name);
  std::array<char, 128> said{};
  std::snprintf(said.data(), said.size(), "%s (%d)", name != nullptr ? name : "error", cause);
  if (!programs_fault) {
    report_failure(what, said.data());
  }
}

void report_failure(const char* what, const char* cause) {
  if (shared().failed.exchange(true)) {
    return;
  }
  auto& text = shared().failure;
  std::snprintf(text.data(), text.size(), "%s: %s", what, cause);
  if (!is_steered()) {
    dprintf(STDERR_FILENO, "gpufuzz: %s\n", text.data());
  }
}

void report_unwrapped(const char* name) {
  std::array<char, 128> word{};
  const size_t length = std::snprintf(word.data(), word.size(), " %s ", name);
  auto& names = shared().unwrapped;
  const Lock lock;
  const size_t used = strnlen(names.data(), names.size());
  if (length < word.size() && used + length < names.size() &&
      std::strstr(names.data(), word.data()) == nullptr) {
    std::memcpy(names.data() + used, word.data(), length);
  }
}

uint64_t now_in_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ULL + now.tv_nsec;
}

Lock::Lock() { pthread_mutex_lock(&table_mutex); }

Lock::~Lock() { pthread_mutex_unlock(&table_mutex); }

}  // namespace gpufuzz::preload
