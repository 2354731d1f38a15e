#pragma once

#include <atomic>

#include "backends/preload/library/driver_types.h"

namespace gpufuzz::preload {

using LookUp = void* (*)(void*, const char*);

/// The C library's dlsym, which this library hides.
LookUp system_dlsym();

/// A symbol of the driver itself. Null if it has none of that name, or the program has not
/// loaded it.
void* driver_symbol(const char* name);

/// A function of the driver. Calling one that this driver lacks gives kNotFound.
template <class Signature>
struct DriverCall;

template <class... Parameters>
struct DriverCall<Result(Parameters...)> {
  std::atomic<void*> address;

  Result operator()(Parameters... arguments) const {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(address.load());
    return function != nullptr ? function(arguments...) : kNotFound;
  }
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GPUFUZZ_MEMBER(member, symbol, parameters) DriverCall<Result parameters> member;
  GPUFUZZ_DRIVER_CALLS(GPUFUZZ_MEMBER)
#undef GPUFUZZ_MEMBER
};

/// Calls through this bypass the wrappers.
extern Driver driver;

/// Fills `driver`. It takes the loader's lock, so the library's own must not be held.
void find_driver_calls();

/// The program's own call, ready to be made.
class Call {
 public:
  template <class Callable>
  explicit Call(const Callable& callable)
      : callable_(&callable),
        invoke_([](const void* it) { return (*static_cast<const Callable*>(it))(); }) {}

  Result operator()() const { return invoke_(callable_); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*);
};

/// Null if the thread has none.
Context current_context();

/// While it lives, `context` is current, and calls from this thread cannot upset a graph capture
/// on another.
class OwnCalls {
 public:
  explicit OwnCalls(Context context);
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls();

 private:
  bool pushed_;
  int capture_mode_ = kRelaxedCapture;
};

}  // namespace gpufuzz::preload
