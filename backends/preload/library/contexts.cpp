#include "backends/preload/library/contexts.h"

#include <sys/mman.h>
#include <unistd.h>

#include "backends/preload/library/captures.h"
#include "backends/preload/library/memory.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

constinit Table<Equipment> equipment_by_context;

bool succeeded(Result result, const char* otherwise) {
  if (result != kSuccess) {
    report_failure(otherwise, result);
  }
  return result == kSuccess;
}

void shrink_heap() {
  size_t heap = 0;
  constexpr const char* kCannot = "the device heap cannot be shrunk";
  if (shared().settings.device_heap != 0 &&
      succeeded(driver.get_limit(&heap, kHeapLimit), kCannot)) {
    succeeded(driver.set_limit(kHeapLimit, allowed_limit(kHeapLimit, heap)), kCannot);
  }
}

bool share_signals(Equipment& equipment) {
  // The page is ours and only registered, so that reading it is safe after the context has gone.
  const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* page = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  equipment.signals = static_cast<Signal*>(page);
  constexpr const char* kCannot = "the stall kernel cannot be given host memory";
  return succeeded(page == MAP_FAILED ? kOutOfMemory : kSuccess, kCannot) &&
         succeeded(driver.register_host(page, bytes, kRegisterMapped), kCannot) &&
         succeeded(driver.device_address(&equipment.signals_on_device, page, 0), kCannot);
}

Equipment load_equipment() {
  constexpr const char* kNoLoad = "the stall kernel did not load";
  constexpr const char* kNoRun = "the stall kernel did not run";
  Equipment it;
  Module module = nullptr;
  // One run now forces a lazy driver to finish loading, which later would wait for other holds.
  const bool ready =
      succeeded(driver.load_module(&module, kHoldKernel), kNoLoad) &&
      succeeded(driver.module_function(&it.hold_kernel, module, kHoldKernelName), kNoLoad) &&
      share_signals(it) && succeeded(driver.create_stream(&it.own_stream, kNonBlocking), kNoRun) &&
      succeeded(launch_hold(it, 0, 0, 0, it.own_stream), kNoRun) &&
      succeeded(driver.wait_for_stream(it.own_stream), kNoRun);
  return ready ? it : Equipment{};
}

void forget_context(Context context) {
  forget_streams_of(context);
  forget_memory_of(context);
  observer().forget(context);
  const Lock lock;
  equipment_by_context.erase(key_of(context));
}

bool primary_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return driver.primary_state(device, &flags, &active) == kSuccess && active != 0;
}

}  // namespace

Equipment equip(Context context) {
  if (context == nullptr) {
    return {};
  }
  {
    const Lock lock;
    if (const Equipment* known = equipment_by_context.find(key_of(context))) {
      return *known;
    }
    if (any_capture()) {
      return {};
    }
    equipment_by_context[key_of(context)] = {};  // Other threads go without until it is loaded.
  }
  const OwnCalls own_calls(context);
  shrink_heap();
  const Equipment equipment = load_equipment();
  const Lock lock;
  return equipment_by_context[key_of(context)] = equipment;
}

Context context_after(Context previous) {
  const Lock lock;
  const auto* row = equipment_by_context.from(key_of(previous) + 1);
  return row != equipment_by_context.end() ? reinterpret_cast<Context>(row->key) : nullptr;
}

Result launch_hold(const Equipment& equipment, int slot, uint32_t ticket, uint64_t nanoseconds,
                   Stream stream) {
  Address signal = equipment.signals_on_device + slot * sizeof(Signal);
  void* parameters[] = {&signal, &ticket, &nanoseconds};
  return driver.launch(equipment.hold_kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr);
}

Result destroy_context(Context context, const Call& call) {
  const Result result = synchronise_context(context, call);
  if (result == kSuccess) {
    forget_context(context);
  }
  return result;
}

Result release_primary_context(int device, const Call& call) {
  Context primary = nullptr;
  if (primary_is_active(device) && driver.retain_primary(&primary, device) == kSuccess) {
    driver.release_primary(device);
  }
  const Result result = call();
  if (primary != nullptr && !primary_is_active(device)) {
    forget_context(primary);
  }
  return result;
}

size_t allowed_limit(int limit, size_t value) {
  const uint64_t heap = shared().settings.device_heap;
  if (limit != kHeapLimit || heap == 0 || value <= heap) {
    return value;
  }
  ++shared()[Counter::kHeapsShrunk];
  return heap;
}

}  // namespace gpufuzz::preload
