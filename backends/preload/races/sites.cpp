#include "backends/preload/races/sites.h"

#include <pthread.h>
#include <unwind.h>

#include <unordered_map>

#include "backends/preload/library/python_stack.h"
#include "backends/preload/library/stack_text.h"
#include "program/random.h"

namespace gpufuzz::races {
namespace {

/// PyTorch's dispatcher alone takes about 25.
constexpr size_t kMostNativeFrames = 48;
constexpr size_t kMostRemembered = 1 << 14;

struct NativeStack {
  uint64_t key = 0;
  std::vector<void*> frames;
  /// Where each of the frames' return addresses lies. Unwinding takes a microsecond a frame, and
  /// looking whether they all still lie there takes next to nothing.
  std::vector<void* const*> slots;

  [[gnu::no_sanitize_address]] bool is_current() const {
    return std::ranges::equal(frames, slots, {}, {}, [](void* const* slot) { return *slot; });
  }
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& stack = *static_cast<NativeStack*>(data);
  const uintptr_t address = _Unwind_GetIP(context);
  if (address != 0) {
    stack.key = mix_seeds(stack.key, address);
    stack.frames.push_back(reinterpret_cast<void*>(address));
    stack.slots.push_back(reinterpret_cast<void* const*>(_Unwind_GetCFA(context)) - 1);
  }
  return stack.frames.size() < kMostNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string python_stack_text() {
  const preload::TextBuffer text;
  return text.data != nullptr && preload::print_python_stack(text.data) ? text.data : "";
}

struct Remembered {
  uint64_t run = 0;
  std::unordered_multimap<const void*, NativeStack> stacks_by_depth;
  std::unordered_map<uint64_t, std::shared_ptr<const Site>> sites;
};

/// Not a thread_local object, because exit handlers launch work after those have been destroyed.
Remembered& remembered_by_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* it) { delete static_cast<Remembered*>(it); });
    return made;
  }();
  if (pthread_getspecific(key) == nullptr) {
    pthread_setspecific(key, new Remembered);
  }
  return *static_cast<Remembered*>(pthread_getspecific(key));
}

}  // namespace

[[gnu::noinline]] std::shared_ptr<const Site> current_site(uint64_t run) {
  Remembered& remembered = remembered_by_thread();
  if (std::exchange(remembered.run, run) != run || remembered.sites.size() > kMostRemembered) {
    remembered.sites.clear();
  }
  if (remembered.stacks_by_depth.size() > kMostRemembered) {
    remembered.stacks_by_depth.clear();
  }
  const void* depth = __builtin_frame_address(0);
  const NativeStack* native = nullptr;
  for (auto [it, end] = remembered.stacks_by_depth.equal_range(depth);
       it != end && native == nullptr; ++it) {
    native = it->second.is_current() ? &it->second : nullptr;
  }
  NativeStack unwound;
  if (native == nullptr) {
    _Unwind_Backtrace(add_frame, &unwound);
    // The first frame is this function's, whose slot its other calls reuse.
    if (!unwound.frames.empty()) {
      unwound.frames.erase(unwound.frames.begin());
      unwound.slots.erase(unwound.slots.begin());
    }
    native = unwound.is_current()
                 ? &remembered.stacks_by_depth.emplace(depth, std::move(unwound))->second
                 : &unwound;
  }
  // Printing a Python stack takes hundreds of system calls, so that is the last resort.
  const std::optional<uint64_t> fingerprint = preload::python_fingerprint();
  auto& site = remembered.sites[mix_seeds(
      native->key, fingerprint ? *fingerprint : std::hash<std::string>()(python_stack_text()))];
  if (site == nullptr) {
    std::string python = python_stack_text();
    const uint64_t key = mix_seeds(native->key, std::hash<std::string>()(python));
    site = std::make_shared<const Site>(Site{key, std::move(python), native->frames});
  }
  return site;
}

}  // namespace gpufuzz::races
