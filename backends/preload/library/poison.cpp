#include "backends/preload/library/poison.h"

#include <algorithm>
#include <cstring>

#include "backends/preload/library/captures.h"
#include "backends/preload/library/contexts.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/trace.h"

namespace gpufuzz::preload {
namespace {

/// Counts a fresh block, and returns the marker for it, or 0.
uint32_t next_marker(const char* call_name, size_t bytes) {
  const uint64_t block = ++shared()[Counter::kFreshBlocks];
  const Settings& settings = shared().settings;
  const PoisonRule& rule = settings.poison_rule;
  if (!settings.poison || block < rule.first || block > rule.last) {
    return 0;
  }
  if (settings.describe_actions && rule.first == rule.last) {
    Record record{.kind = RecordKind::kPoison, .index = block, .bytes = bytes};
    describe(record, call_name);
    append_to_trace(record);
  }
  return rule.marker != 0 ? rule.marker : block % 2 == 0 ? kFiniteMarker : kNanMarker;
}

Result queue_fill(Address address, size_t bytes, uint32_t marker, Stream stream) {
  const size_t words = bytes / sizeof marker;
  const size_t rest = bytes % sizeof marker;
  const Result result = words != 0 ? driver.fill_words(address, marker, words, stream) : kSuccess;
  return result == kSuccess && rest != 0
             ? driver.fill_bytes(address + bytes - rest, marker & 0xff, rest, stream)
             : result;
}

bool count_poison(Result result) {
  if (result == kSuccess) {
    ++shared()[Counter::kPoisoned];
  } else {
    report_failure("device memory cannot be poisoned", result);
  }
  return result == kSuccess;
}

}  // namespace

uint32_t poison_device(const char* call_name, Address address, size_t bytes, Stream stream) {
  const uint32_t marker = any_capture() ? 0 : next_marker(call_name, bytes);
  if (marker == 0) {
    return 0;
  }
  if (stream != nullptr) {
    return count_poison(queue_fill(address, bytes, marker, stream)) ? marker : 0;
  }
  Context context = current_context();
  Stream own_stream = equip(context).own_stream;
  if (own_stream == nullptr) {
    return 0;
  }
  const OwnCalls own_calls(context);
  const Result queued = queue_fill(address, bytes, marker, own_stream);
  return count_poison(queued == kSuccess ? driver.wait_for_stream(own_stream) : queued) ? marker
                                                                                        : 0;
}

void poison_before_free(Address address, size_t bytes, uint32_t marker, Stream stream) {
  if (shared().settings.poison && !any_capture()) {
    // The freeing stream's device may have no access to the block, so a failure is no error.
    shared()[Counter::kPoisoned] += queue_fill(address, bytes, marker, stream) == kSuccess ? 1 : 0;
  }
}

Result allocate_pinned(const char* call_name, void** pointer, size_t bytes, const Call& call) {
  const Result result = call();
  if (result != kSuccess || bytes == 0) {
    return result;
  }
  if (const uint32_t marker = next_marker(call_name, bytes); marker != 0) {
    std::fill_n(static_cast<uint32_t*>(*pointer), bytes / sizeof marker, marker);
    const size_t rest = bytes % sizeof marker;
    std::memcpy(static_cast<char*>(*pointer) + bytes - rest, &marker, rest);
    count_poison(kSuccess);
  }
  return result;
}

}  // namespace gpufuzz::preload
