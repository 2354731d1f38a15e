#include "backends/preload/races/sites.h"

#include <dlfcn.h>
#include <unwind.h>

#include <unordered_map>

#include "backends/preload/library/stack_text.h"
#include "program/random.h"

namespace gpufuzz::races {
namespace {

/// PyTorch's dispatcher alone takes about 25.
constexpr size_t kMostNativeFrames = 48;
constexpr int kMostPythonFrames = 100;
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

/// Offsets in CPython's own structures, whose public accessors need the interpreter lock.
struct PythonLayout {
  unsigned long version;
  size_t top_in_thread;
  std::optional<size_t> top_in_c_frame;
  size_t previous_in_frame;
  size_t instruction_in_frame;
};

constexpr std::array kPythonLayouts{
    PythonLayout{0x030b, 56, 8, 48, 56},
    PythonLayout{0x030c, 56, 0, 8, 56},
    PythonLayout{0x030d, 72, std::nullopt, 8, 56},
};

const PythonLayout* find_python_layout() {
  const auto* version = static_cast<const unsigned long*>(dlsym(RTLD_DEFAULT, "Py_Version"));
  dlerror();
  const auto* found = std::ranges::find(kPythonLayouts, version != nullptr ? *version >> 16 : 0,
                                        &PythonLayout::version);
  return found != kPythonLayouts.end() ? found : nullptr;
}

const char* pointer_in(const void* structure, size_t offset) {
  return *reinterpret_cast<const char* const*>(static_cast<const char*>(structure) + offset);
}

std::string python_stack_text() {
  const preload::TextBuffer text;
  return text.data != nullptr && preload::print_python_stack(text.data) ? text.data : "";
}

/// Tells Python stacks apart. Printing one takes hundreds of system calls, so it is done each time
/// only for a version whose layout is unknown.
uint64_t python_fingerprint() {
  const void* thread = preload::python_thread();
  if (thread == nullptr) {
    return 0;
  }
  static const PythonLayout* const layout = find_python_layout();
  if (layout == nullptr) {
    return std::hash<std::string>()(python_stack_text());
  }
  const char* frame = pointer_in(thread, layout->top_in_thread);
  if (layout->top_in_c_frame) {
    frame = pointer_in(frame, *layout->top_in_c_frame);
  }
  uint64_t key = 0;
  for (int depth = 0; frame != nullptr && depth < kMostPythonFrames; ++depth) {
    key = mix_seeds(key,
                    reinterpret_cast<uintptr_t>(pointer_in(frame, layout->instruction_in_frame)));
    frame = pointer_in(frame, layout->previous_in_frame);
  }
  return key;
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
  auto& site = remembered.sites[mix_seeds(native->key, python_fingerprint())];
  if (site == nullptr) {
    std::string python = python_stack_text();
    const uint64_t key = mix_seeds(native->key, std::hash<std::string>()(python));
    site = std::make_shared<const Site>(Site{key, std::move(python), native->frames});
  }
  return site;
}

}  // namespace gpufuzz::races
