#include "backends/preload/library/stack_text.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>

#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

/// A function of the interpreter. A process that has one has it before it uses CUDA.
template <class Signature>
class PythonFunction {
 public:
  constexpr explicit PythonFunction(const char* name) : name_(name) {}

  Signature* get() {
    if (!looked_up_) {
      address_ = dlsym(RTLD_DEFAULT, name_);
      dlerror();
      looked_up_ = true;
    }
    return reinterpret_cast<Signature*>(address_.load());
  }

 private:
  const char* name_;
  std::atomic<void*> address_{nullptr};
  std::atomic<bool> looked_up_{false};
};

// Python's fault handler uses these, and they need no interpreter lock.
constinit PythonFunction<void*()> get_thread("PyGILState_GetThisThreadState");
constinit PythonFunction<void(int, void*)> dump_stack("_Py_DumpTraceback");

}  // namespace

void print_frames(char* text, void* const* frames, int count) {
  const TextBuffer program;
  if (program.data == nullptr || readlink("/proc/self/exe", program.data, PATH_MAX) < 0) {
    return;
  }
  size_t used = 0;
  for (int i = 0; i < count && used < kLongestText; ++i) {
    // A return address lies just after the call, perhaps on the next line.
    const char* call = static_cast<const char*>(frames[i]) - 1;
    Dl_info info{};
    link_map* file = nullptr;
    if (dladdr1(call, &info, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) != 0 &&
        std::strstr(file->l_name, "libgpufuzz-") == nullptr) {
      used += std::snprintf(text + used, kLongestText - used, "%s\t0x%zx\t%s\n",
                            file->l_name[0] != 0 ? file->l_name : program.data,
                            static_cast<size_t>(key_of(call) - file->l_addr),
                            info.dli_sname != nullptr ? info.dli_sname : "");
    }
  }
}

void* python_thread() {
  return get_thread.get() != nullptr && dump_stack.get() != nullptr ? get_thread.get()() : nullptr;
}

bool print_python_stack(char* text) {
  void* thread = python_thread();
  const int file = thread != nullptr ? memfd_create("gpufuzz-stack", MFD_CLOEXEC) : -1;
  if (file < 0) {
    return false;
  }
  dump_stack.get()(file, thread);
  const bool printed = pread(file, text, kLongestText, 0) > 0;
  close(file);
  return printed;
}

}  // namespace gpufuzz::preload
