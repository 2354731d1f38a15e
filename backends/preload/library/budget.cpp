#include "backends/preload/library/budget.h"

#include <algorithm>

#include "backends/preload/library/contexts.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/trace.h"

namespace gpufuzz::preload {
namespace {

bool try_charge(uint64_t bytes, uint64_t cap) {
  uint64_t live = shared().live_bytes;
  do {
    if (cap != 0 && bytes > cap - std::min(cap, live)) {
      return false;
    }
  } while (!shared().live_bytes.compare_exchange_weak(live, live + bytes));
  if (Account* account = own_account()) {
    account->bytes += bytes;
  }
  return true;
}

bool charge(uint64_t bytes) {
  if (try_charge(bytes, shared().settings.cap)) {
    return true;
  }
  shared().close_dead_accounts();
  return try_charge(bytes, shared().settings.cap);
}

void refund(uint64_t bytes) {
  shared().live_bytes -= bytes;
  if (Account* account = own_account()) {
    account->bytes -= bytes;
  }
}

void raise_peak() {
  auto& peak = shared()[Counter::kPeakBytes];
  const uint64_t live = shared().live_bytes;
  for (uint64_t seen = peak; seen < live && !peak.compare_exchange_weak(seen, live);) {
  }
}

Result allocate_within_plan(const Grant& wanted, const Call& call) {
  if (wanted.number == shared().settings.fail_allocation) {
    ++shared()[Counter::kFailedAllocations];
    return kOutOfMemory;
  }
  if (!charge(wanted.bytes)) {
    ++shared()[Counter::kCapped];
    return kOutOfMemory;
  }
  const Result result = call();
  if (result == kSuccess) {
    raise_peak();
  } else {
    refund(wanted.bytes);
    shared()[Counter::kDriverRefusals] += result == kOutOfMemory ? 1 : 0;
  }
  return result;
}

}  // namespace

Result request_memory(const char* call_name, uint64_t bytes, const Call& call, Grant& grant) {
  if (is_steered()) {
    equip(current_context());
  }
  grant = {++shared()[Counter::kAllocations], bytes};
  const Result result = allocate_within_plan(grant, call);
  const Settings& settings = shared().settings;
  if ((result == kSuccess && settings.trace_memory) ||
      (result == kOutOfMemory && (settings.trace_memory || settings.describe_actions))) {
    Record record{.kind = result == kSuccess ? RecordKind::kAllocate : RecordKind::kRefuse,
                  .index = grant.number,
                  .bytes = bytes,
                  .amount = shared().live_bytes};
    describe(record, call_name);
    append_to_trace(record);
  }
  return result;
}

void extend_grant(Grant& grant, uint64_t bytes) {
  try_charge(bytes - grant.bytes, 0);
  grant.bytes = bytes;
  raise_peak();
}

void return_memory(const Grant& grant) {
  refund(grant.bytes);
  if (shared().settings.trace_memory) {
    append_to_trace({.kind = RecordKind::kFree,
                     .index = grant.number,
                     .bytes = grant.bytes,
                     .amount = shared().live_bytes});
  }
}

Result report_total(size_t* total, const Call& call) {
  return report_free_and_total(nullptr, total, call);
}

Result report_free_and_total(size_t* free, size_t* total, const Call& call) {
  const Result result = call();
  const uint64_t cap = shared().settings.cap;
  if (result == kSuccess && cap != 0) {
    if (total != nullptr) {
      *total = std::min(*total, cap);
    }
    if (free != nullptr) {
      shared().close_dead_accounts();
      *free = std::min(*free, cap - std::min(cap, shared().live_bytes.load()));
    }
  }
  return result;
}

}  // namespace gpufuzz::preload
