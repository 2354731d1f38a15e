#include "backends/preload/library/trace.h"

#include <execinfo.h>

#include <utility>

#include "backends/preload/library/python_stack.h"
#include "backends/preload/library/stack_text.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

/// Naming a frame takes milliseconds in a large library, while earlier holds are running out.
constexpr int kMostFrames = 24;

constinit Table<bool> texts_written;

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

uint64_t trace_python_stack() {
  const TextBuffer text;
  return text.data != nullptr && print_python_stack(text.data) ? trace_text(text.data) : 0;
}

}  // namespace

void append_to_trace(Record record) {
  if (shared().settings.trace_capacity != 0) {
    append_with_text(record, nullptr);
  }
}

void append_to_trace(Record record, const char* text) {
  if (shared().settings.trace_capacity != 0) {
    record.name = hash_bytes(text, std::strlen(text), 0);
    write_text(record.name, text);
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

void forget_written_texts() { texts_written.clear(); }

void describe(Record& record, const char* name) {
  record.name = trace_text(name);
  record.native_stack = trace_native_stack();
  record.python_stack = trace_python_stack();
}

}  // namespace gpufuzz::preload
