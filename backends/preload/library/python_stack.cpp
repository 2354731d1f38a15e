#include "backends/preload/library/python_stack.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "backends/preload/library/stack_text.h"
#include "program/random.h"

namespace gpufuzz::preload {
namespace {

/// A symbol of the interpreter. A process that has one has it before it uses CUDA.
template <class Type>
class PythonSymbol {
 public:
  constexpr explicit PythonSymbol(const char* name) : name_(name) {}

  Type* get() {
    if (!looked_up_) {
      address_ = dlsym(RTLD_DEFAULT, name_);
      dlerror();
      looked_up_ = true;
    }
    return reinterpret_cast<Type*>(address_.load());
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
  std::atomic<bool> looked_up_{false};
};

// These only read, and so need no lock.
constinit PythonSymbol<const unsigned long> python_version("Py_Version");
constinit PythonSymbol<const char> code_type("PyCode_Type");
constinit PythonSymbol<void*()> get_thread("PyGILState_GetThisThreadState");
constinit PythonSymbol<void(int, void*)> dump_stack("_Py_DumpTraceback");  // Up to 3.12.
constinit PythonSymbol<int(const void*)> get_line("PyUnstable_InterpreterFrame_GetLine");
constinit PythonSymbol<ssize_t(const void*)> get_length("PyUnicode_GetLength");
constinit PythonSymbol<uint32_t(const void*, ssize_t)> get_letter("PyUnicode_ReadChar");

/// Offsets in CPython's own structures, whose public accessors need the lock.
struct Layout {
  unsigned long version;
  size_t top_in_thread;
  std::optional<size_t> top_in_c_frame;
  size_t previous_in_frame;
};
constexpr std::array kLayouts{Layout{0x030b, 56, 8, 48}, Layout{0x030c, 56, 0, 8},
                              Layout{0x030d, 72, std::nullopt, 8},
                              Layout{0x030e, 72, std::nullopt, 8}};
constexpr size_t kInstructionInFrame = 56;
// These hold from 3.13 on, where they are needed.
constexpr size_t kCodeInFrame = 0;
constexpr size_t kTypeInObject = 8;
constexpr size_t kFileInCode = 112;
constexpr size_t kNameInCode = 120;

void* python_thread() { return get_thread.get() != nullptr ? get_thread.get()() : nullptr; }

/// The lowest bits of a reference can be flags.
const char* pointer_in(const void* structure, size_t offset, uintptr_t flags = 0) {
  return reinterpret_cast<const char*>(
      *reinterpret_cast<const uintptr_t*>(static_cast<const char*>(structure) + offset) & ~flags);
}

/// Goes from the innermost frame outwards. Returns false if the layout is unknown.
template <class Visit>
bool for_each_frame(const void* thread, Visit visit) {
  constexpr int kMostFrames = 100;
  const unsigned long version = python_version.get() != nullptr ? *python_version.get() >> 16 : 0;
  const auto* layout = std::ranges::find(kLayouts, version, &Layout::version);
  if (layout == kLayouts.end()) {
    return false;
  }
  const char* frame = pointer_in(thread, layout->top_in_thread);
  frame = layout->top_in_c_frame ? pointer_in(frame, *layout->top_in_c_frame) : frame;
  for (int depth = 0; frame != nullptr && depth < kMostFrames; ++depth) {
    visit(frame);
    frame = pointer_in(frame, layout->previous_in_frame);
  }
  return true;
}

/// Prints as the fault handler does, whose function the interpreter no longer exports.
class FramePrinter {
 public:
  explicit FramePrinter(char* text) : text_(text) {}

  void print(const char* frame) {
    const char* code = pointer_in(frame, kCodeInFrame, 3);
    // Entry frames have no code, and the objects of a free-threaded build have another header.
    if (code != nullptr && pointer_in(code, kTypeInObject) == code_type.get()) {
      add("  File %c", '"');
      add_string(pointer_in(code, kFileInCode));
      add("\", line %d in ", get_line.get()(frame));
      add_string(pointer_in(code, kNameInCode));
      add("%c", '\n');
    }
  }

 private:
  void add(const char* format, int value) {
    if (used_ < kLongestText) {
      used_ += std::snprintf(text_ + used_, kLongestText - used_, format, value);
    }
  }

  void add_string(const void* string) {
    for (ssize_t i = 0; i < get_length.get()(string); ++i) {
      const auto letter = static_cast<int>(get_letter.get()(string, i));
      add(letter >= ' ' && letter <= '~' ? "%c" : "\\U%08x", letter);
    }
  }

  char* text_;
  size_t used_ = 0;
};

}  // namespace

std::optional<uint64_t> python_fingerprint() {
  const void* thread = python_thread();
  uint64_t key = 0;
  const auto add = [&](const char* frame) {
    key = mix_seeds(key, reinterpret_cast<uintptr_t>(pointer_in(frame, kInstructionInFrame)));
  };
  return thread == nullptr || for_each_frame(thread, add) ? std::optional(key) : std::nullopt;
}

bool print_python_stack(char* text) {
  void* thread = python_thread();
  if (thread == nullptr) {
    return false;
  }
  if (dump_stack.get() == nullptr) {
    FramePrinter printer(text);
    return get_line.get() != nullptr &&
           for_each_frame(thread, [&](const char* frame) { printer.print(frame); });
  }
  const int file = memfd_create("gpufuzz-stack", MFD_CLOEXEC);
  if (file < 0) {
    return false;
  }
  dump_stack.get()(file, thread);
  const bool printed = pread(file, text, kLongestText, 0) > 0;
  close(file);
  return printed;
}

}  // namespace gpufuzz::preload
