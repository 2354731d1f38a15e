#include "backends/preload/library/trace.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <utility>

#include "backends/preload/library/state.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

constexpr size_t kLongestText = 32 << 10;
/// Naming a frame takes milliseconds in a large library, while earlier holds are running out.
constexpr int kMostFrames = 24;

constinit Table<bool> texts_written;

/// On the heap, since a runtime's threads can have small stacks.
struct TextBuffer {
  TextBuffer() = default;
  TextBuffer(const TextBuffer&) = delete;
  TextBuffer& operator=(const TextBuffer&) = delete;
  ~TextBuffer() { std::free(data); }

  char* data = static_cast<char*>(std::calloc(kLongestText + 1, 1));
};

void append_with_text(Record record, const char* text) {
  const uint64_t size = sizeof record + (text != nullptr ? (record.bytes + 7) / 8 * 8 : 0);
  const uint64_t at = shared()[Counter::kTraceBytes].fetch_add(size);
  if (at + size <= shared().settings.trace_capacity) {
    record.process = process_number();
    record.nanoseconds = now_in_nanoseconds();
    std::memcpy(shared().trace() + at, &record, sizeof record);
    if (text != nullptr) {
      std::memcpy(shared().trace() + at + sizeof record, text, record.bytes);
    }
  }
}

/// FNV-1a.
uint64_t hash_bytes(const void* data, size_t bytes, uint64_t salt) {
  uint64_t hash = 0xcbf29ce484222325 + salt;
  for (size_t i = 0; i < bytes; ++i) {
    hash = (hash ^ static_cast<const unsigned char*>(data)[i]) * 0x100000001b3;
  }
  return hash;
}

bool is_new_text(uint64_t key) {
  const Lock lock;
  return !std::exchange(texts_written[key], true);
}

void write_text(uint64_t key, const char* text) {
  append_with_text({.kind = RecordKind::kText, .bytes = std::strlen(text), .name = key}, text);
}

void print_frames(char* text, void* const* frames, int count) {
  Dl_info own{};
  dladdr(&texts_written, &own);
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
        info.dli_fbase != own.dli_fbase) {
      used += std::snprintf(text + used, kLongestText - used, "%s\t0x%zx\t%s\n",
                            file->l_name[0] != 0 ? file->l_name : program.data,
                            static_cast<size_t>(key_of(call) - file->l_addr),
                            info.dli_sname != nullptr ? info.dli_sname : "");
    }
  }
}

uint64_t trace_native_stack() {
  std::array<void*, kMostFrames> frames{};
  const int count = backtrace(frames.data(), kMostFrames);
  // Naming a frame searches a whole symbol table, so each stack is named only once.
  const uint64_t key = hash_bytes(frames.data(), count * sizeof(void*), process_number() + 1);
  if (is_new_text(key)) {
    if (const TextBuffer text; text.data != nullptr) {
      print_frames(text.data, frames.data(), count);
      write_text(key, text.data);
    }
  }
  return key;
}

/// Uses what Python's fault handler uses, which needs no interpreter lock.
uint64_t trace_python_stack() {
  void* get_thread = system_dlsym()(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  void* dump = system_dlsym()(RTLD_DEFAULT, "_Py_DumpTraceback");
  dlerror();
  if (get_thread == nullptr || dump == nullptr) {
    return 0;
  }
  void* thread = reinterpret_cast<void* (*)()>(get_thread)();
  const int file = thread != nullptr ? memfd_create("gpufuzz-stack", MFD_CLOEXEC) : -1;
  if (file < 0) {
    return 0;
  }
  reinterpret_cast<void (*)(int, void*)>(dump)(file, thread);
  const TextBuffer text;
  const bool printed = text.data != nullptr && pread(file, text.data, kLongestText, 0) > 0;
  close(file);
  return printed ? trace_text(text.data) : 0;
}

}  // namespace

void append_to_trace(Record record) {
  if (shared().settings.trace_capacity != 0) {
    append_with_text(record, nullptr);
  }
}

uint64_t trace_text(const char* text) {
  const uint64_t key = hash_bytes(text, std::strlen(text), 0);
  if (is_new_text(key)) {
    write_text(key, text);
  }
  return key;
}

void describe(Record& record, const char* name) {
  record.name = trace_text(name);
  record.native_stack = trace_native_stack();
  record.python_stack = trace_python_stack();
}

}  // namespace gpufuzz::preload
