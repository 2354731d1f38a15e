#include "backends/preload/library/driver.h"

#include <dlfcn.h>

#include <cstdlib>
#include <initializer_list>

namespace gpufuzz::preload {

constinit Driver driver{};

LookUp system_dlsym() {
  static constinit std::atomic<void*> found{nullptr};
  // The newest version first, then the first ones of x86-64 and of 64-bit Arm and POWER.
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (found == nullptr) {
      found = dlvsym(RTLD_NEXT, "dlsym", version);
    }
  }
  if (found == nullptr) {
    std::abort();
  }
  return reinterpret_cast<LookUp>(found.load());
}

void* driver_symbol(const char* name) {
  static constinit std::atomic<void*> library{nullptr};
  if (library == nullptr) {
    library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  }
  void* symbol = library != nullptr ? system_dlsym()(library, name) : nullptr;
  if (symbol == nullptr) {
    dlerror();  // The program must not take our miss for its own.
  }
  return symbol;
}

void find_driver_calls() {
#define GPUFUZZ_FIND(member, symbol, parameters) driver.member.address = driver_symbol(#symbol);
  GPUFUZZ_DRIVER_CALLS(GPUFUZZ_FIND)
#undef GPUFUZZ_FIND
}

Context current_context() {
  Context context = nullptr;
  driver.current_context(&context);
  return context;
}

OwnCalls::OwnCalls(Context context)
    : pushed_(context != current_context() && driver.push_context(context) == kSuccess) {
  driver.exchange_capture_mode(&capture_mode_);
}

OwnCalls::~OwnCalls() {
  driver.exchange_capture_mode(&capture_mode_);
  if (pushed_) {
    Context popped = nullptr;
    driver.pop_context(&popped);
  }
}

}  // namespace gpufuzz::preload
