// The part of the driver's interface that the preloaded library and cuda_script.cpp use. Device
// memory is host memory, zeroed when fresh, and kernels are known by their names.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "backends/preload/library/driver_types.h"
#include "backends/preload/library/hold_kernel.h"
#include "tests/backends/preload/stand_in/device.h"
#include "tests/backends/preload/stand_in/patches.h"

namespace gpufuzz::stand_in {
namespace {

using namespace preload;
using Time = std::chrono::steady_clock;

constexpr Result kInvalidValue = 1;
constexpr Result kInvalidPtx = 218;
constexpr int kDeviceMemory = 2;
constexpr size_t kCardBytes = 1 << 30;

struct Kernel {
  std::string name;
  void* module = nullptr;
  bool loaded = false;
};

struct Region {
  size_t bytes;
  int type;
};

std::map<Address, Region> regions;
size_t heap_bytes = 8 << 20;
bool context_active = false;

Queue& queue_of(void* stream, bool per_thread = false) {
  const auto handle = reinterpret_cast<uintptr_t>(stream);
  if (handle > kPerThreadStream) {
    return *static_cast<Queue*>(stream);
  }
  return handle == kPerThreadStream || (handle == 0 && per_thread) ? per_thread_queue()
                                                                   : legacy_queue();
}

template <class Value>
Result give(Value* out, std::type_identity_t<Value> value) {
  *out = value;
  return kSuccess;
}

Result reserve(Address* address, size_t bytes, int type) {
  if (bytes > kCardBytes) {
    return kOutOfMemory;
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto lock = lock_driver();
  regions[*address = reinterpret_cast<Address>(memory)] = {bytes, type};
  return kSuccess;
}

/// 0 for pageable memory.
int type_of(Address address) {
  const auto lock = lock_driver();
  auto after = regions.upper_bound(address);
  if (after == regions.begin()) {
    return 0;
  }
  const auto& [start, region] = *--after;
  return address - start < region.bytes ? region.type : 0;
}

template <class Work>
Result run_on(Queue& queue, Work work) {
  submit(queue, [work] {
    work();
    return true;
  });
  return kSuccess;
}

Result finish(Queue& queue) {
  wait_for(mark(queue));
  return kSuccess;
}

template <class Value>
Value parameter(void** values, int index) {
  return *static_cast<Value*>(values[index]);
}

Operation spin(uint64_t nanoseconds, Signal* signal = nullptr, uint32_t ticket = 0) {
  return [=, start = std::optional<Time::time_point>()]() mutable {
    start = start.value_or(Time::now());
    if (Time::now() < *start + std::chrono::nanoseconds(nanoseconds) &&
        (signal == nullptr || signal->release != ticket)) {
      return false;
    }
    if (signal != nullptr) {
      signal->done = ticket;
    }
    return true;
  };
}

/// Like the real driver under lazy loading, it waits for the device.
Result load(Kernel& kernel) {
  if (!std::exchange(kernel.loaded, true) && !any_capture()) {
    wait_for_all();
  }
  return kSuccess;
}

Result launch(Queue& queue, Kernel& kernel, void** values) {
  using races::device::Use;
  load(kernel);
  const bool is_patched = on_launch != nullptr && !kernel.name.starts_with("gpufuzz_");
  const void* patch = is_patched ? on_launch(kernel.module, kernel.name.c_str()) : nullptr;
  if (kernel.name == races::device::kHarvestKernelName) {
    run_on(queue, [ring = parameter<races::device::Ring*>(values, 1),
                   first = parameter<uint32_t>(values, 2),
                   tickets = parameter<uint32_t>(values, 3)] { harvest(*ring, first, tickets); });
  } else if (kernel.name == "bump") {
    run_on(queue, [patch, word = parameter<uint32_t*>(values, 0)] {
      mark_word(patch, Use::Atomic, word);
      ++*word;
    });
  } else if (kernel.name == kHoldKernelName) {
    submit(queue, spin(parameter<uint64_t>(values, 2), parameter<Signal*>(values, 0),
                       parameter<uint32_t>(values, 1)));
  } else if (kernel.name == "linger") {
    submit(queue, spin(parameter<uint64_t>(values, 0)));
  } else if (kernel.name != races::device::kBoxKernelName) {
    run_on(queue,
           [patch, to = parameter<uint32_t*>(values, 0), from = parameter<uint32_t*>(values, 1)] {
             mark_word(patch, Use::Read, from);
             mark_word(patch, Use::Write, to);
             *to = 2 * *from;
           });
  }
  return kSuccess;
}

template <class Element>
Result fill(Queue& queue, Element* to, Element value, size_t count) {
  return run_on(queue, [=] { std::fill_n(to, count, value); });
}

/// A copy engine does not go through the host's page tables, and neither does this file.
void transfer(void* to, const void* from, size_t bytes) {
  static const int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
  std::vector<char> data(bytes);
  if (pread(memory, data.data(), bytes, reinterpret_cast<off_t>(from)) < 0 ||
      pwrite(memory, data.data(), bytes, reinterpret_cast<off_t>(to)) < 0) {
    std::abort();
  }
}

Result load_module(void** module, const char* text) {
  if (std::getenv("STAND_IN_REJECTS_HOLD") != nullptr &&
      std::strstr(text, kHoldKernelName) != nullptr) {
    return kInvalidPtx;
  }
  static std::atomic<uintptr_t> modules{0};
  *module = reinterpret_cast<void*>(++modules);
  if (on_module_load != nullptr) {
    on_module_load(*module);
  }
  return kSuccess;
}

/// Like the real driver, it has a thread of its own for them, with all signals blocked.
Result call_back(Queue& queue, HostFunction function, void* data) {
  const Flag finished = std::make_shared<bool>(false);
  std::thread([=, reached = mark(queue)] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    wait_for(reached);
    function(data);
    const auto lock = lock_driver();
    *finished = true;
  }).detach();
  submit(queue, [finished] { return *finished; });
  return kSuccess;
}

Result upload_from_pageable(Queue& queue, uint32_t* to, const uint32_t* from) {
  finish(queue);
  return fill(queue, to, *from, 1);
}

Result copy(Queue& queue, void* to, const void* from, size_t bytes) {
  run_on(queue, [=] { transfer(to, from, bytes); });
  return type_of(reinterpret_cast<Address>(to)) == 0 ? finish(queue) : kSuccess;
}

Result begin_capture(Queue& queue) {
  const auto lock = lock_driver();
  queue.capture = std::make_unique<Graph>();
  return kSuccess;
}

Result end_capture(Queue& queue, Graph** graph) {
  const auto lock = lock_driver();
  return give(graph, queue.capture.release());
}

Result launch_graph(Queue& queue, const Graph& graph) {
  for (const Operation& operation : graph) {
    submit(queue, operation);
  }
  return kSuccess;
}

Result wait_for_event(Queue& queue, const Flag& event) {
  submit(queue, [event] { return *event; });
  return kSuccess;
}

Result look_up(std::string name, void** found, int version, uint64_t flags) {
  void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto own = reinterpret_cast<void* (*)(void*, const char*)>(dlsym(self, "dlsym"));
  // A driver of the future, in which the name stands for a signature that nobody knows yet.
  if (version >= 99000) {
    return give(found, reinterpret_cast<void*>(&look_up));
  }
  const int second_version = name == "cuGetProcAddress"          ? 12000
                             : name == "cuDevicePrimaryCtxReset" ? 11000
                             : name.ends_with("Value32")         ? 11070
                                                                 : 0;
  if (own(self, (name + "_v2").c_str()) != nullptr && version >= second_version) {
    name += "_v2";
  }
  *found = nullptr;
  for (const char* twin : {"_ptsz", "_ptds", ""}) {
    if (*found == nullptr && (flags == kLookUpPerThread || *twin == 0)) {
      *found = own(self, (name + twin).c_str());
    }
  }
  return *found != nullptr ? kSuccess : kNotFound;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CALL(symbol, parameters, result) \
  extern "C" Result symbol parameters { return result; }
#define TWIN_CALLS(symbol, twin, parameters, stream, result) \
  extern "C" Result symbol parameters {                      \
    [[maybe_unused]] Queue& queue = queue_of(stream, false); \
    return result;                                           \
  }                                                          \
  extern "C" Result symbol##twin parameters {                \
    [[maybe_unused]] Queue& queue = queue_of(stream, true);  \
    return result;                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
CALL(cuInit, (unsigned), kSuccess)
CALL(cuGetProcAddress, (const char* name, void** found, int version, uint64_t flags),
     look_up(name, found, version, flags))
CALL(cuGetProcAddress_v2, (const char* name, void** found, int version, uint64_t flags, int*),
     look_up(name, found, version, flags))
CALL(cuDevicePrimaryCtxRetain, (void** context, int),
     (context_active = true, give(context, &regions)))
CALL(cuDevicePrimaryCtxRelease_v2, (int), kSuccess)
CALL(cuDevicePrimaryCtxReset_v2, (int), give(&context_active, false))
CALL(cuDevicePrimaryCtxReset, (int), give(&context_active, false))
CALL(cuDevicePrimaryCtxGetState, (int, unsigned*, int* active), give(active, context_active))
CALL(cuCtxCreate_v2, (void** context, unsigned, int),
     give(context, stand_in::current_context() = new int))
CALL(cuCtxSetCurrent, (void* context), give(&stand_in::current_context(), context))
CALL(cuCtxGetCurrent, (void** context), give(context, stand_in::current_context()))
CALL(cuCtxGetDevice, (int* device), give(device, 0))
CALL(cuCtxGetLimit, (size_t* value, int), give(value, heap_bytes))
CALL(cuCtxSetLimit, (int, size_t value), give(&heap_bytes, value))
CALL(cuCtxSynchronize, (), (wait_for_all(), kSuccess))

CALL(cuModuleLoadData, (void** module, const char* text), load_module(module, text))
CALL(cuModuleGetFunction, (Kernel** kernel, void* module, const char* name),
     give(kernel, new Kernel{name, module}))
CALL(cuFuncLoad, (Kernel* kernel), load(*kernel))
CALL(cuFuncGetName, (const char** name, Kernel* kernel), give(name, kernel->name.c_str()))
CALL(cuFuncGetParamInfo, (Kernel* kernel, size_t index, size_t*, size_t* bytes),
     index < (kernel->name == "linger" ? 1 : 2) ? give(bytes, 8) : kInvalidValue)
TWIN_CALLS(cuLaunchKernel, _ptsz,
           (Kernel* kernel, int, int, int, int, int, int, int, void* s, void** values, void**), s,
           launch(queue, *kernel, values))

CALL(cuStreamCreate, (Queue** queue, unsigned flags), give(queue, &create_queue(flags == 0)))
CALL(cuStreamDestroy_v2, (void*), kSuccess)
CALL(cuStreamGetCtx, (void* s, void** context), give(context, queue_of(s).context))
CALL(cuStreamGetFlags, (void* s, unsigned* flags), give(flags, queue_of(s).blocking ? 0 : 1))
TWIN_CALLS(cuStreamQuery, _ptsz, (void* s), s, is_idle(queue) ? kSuccess : kNotReady)
TWIN_CALLS(cuStreamSynchronize, _ptsz, (void* s), s, finish(queue))
TWIN_CALLS(cuStreamWaitEvent, _ptsz, (void* s, Flag* e, unsigned), s, wait_for_event(queue, *e))
CALL(cuEventCreate, (Flag** e, unsigned), give(e, new Flag(std::make_shared<bool>(true))))
TWIN_CALLS(cuEventRecord, _ptsz, (Flag* e, void* s), s, give(e, mark(queue)))
CALL(cuEventDestroy_v2, (Flag* e), (delete e, kSuccess))
CALL(cuEventQuery, (Flag* e), (lock_driver(), **e ? kSuccess : kNotReady))
CALL(cuEventSynchronize, (Flag* e), (wait_for(*e), kSuccess))
CALL(cuEventElapsedTime, (float* time, Flag* from, Flag* to),
     (lock_driver(), **from && **to ? give(time, 1) : kNotReady))
TWIN_CALLS(cuLaunchHostFunc, _ptsz, (void* s, HostFunction f, void* data), s,
           call_back(queue, f, data))
TWIN_CALLS(cuStreamWriteValue32_v2, _ptsz, (void* s, uint32_t* at, uint32_t value, unsigned), s,
           fill(queue, at, value, 1))
TWIN_CALLS(cuStreamWaitValue32_v2, _ptsz, (void* s, const uint32_t* at, uint32_t value, unsigned),
           s, (submit(queue, [=] { return *at >= value; }), kSuccess))

CALL(cuStreamIsCapturing, (void* s, int* status), give(status, queue_of(s).capture ? 1 : 0))
TWIN_CALLS(cuStreamBeginCapture_v2, _ptsz, (void* s, int), s, begin_capture(queue))
TWIN_CALLS(cuStreamEndCapture, _ptsz, (void* s, Graph** graph), s, end_capture(queue, graph))
CALL(cuGraphGetNodes, (Graph* graph, void*, size_t* count), give(count, graph->size()))
CALL(cuGraphInstantiateWithFlags, (Graph** ready, Graph* graph, uint64_t), give(ready, graph))
TWIN_CALLS(cuGraphLaunch, _ptsz, (Graph* graph, void* s), s, launch_graph(queue, *graph))

CALL(cuMemAlloc_v2, (Address* at, size_t n), reserve(at, n, kDeviceMemory))
CALL(cuMemAllocPitch_v2, (Address* at, size_t* pitch, size_t width, size_t height, unsigned),
     reserve(at, (*pitch = (width + 511) / 512 * 512) * height, kDeviceMemory))
CALL(cuMemFree_v2, (Address), (wait_for_all(), kSuccess))
TWIN_CALLS(cuMemAllocAsync, _ptsz, (Address* at, size_t n, void* s), s,
           reserve(at, n, kDeviceMemory))
CALL(cuMemPoolCreate, (int** pool, const AllocationProperties* kind),
     give(pool, new int(kind->location.type == kOnDevice ? kDeviceMemory : kHostMemory)))
CALL(cuMemPoolDestroy, (const int* pool), (delete pool, kSuccess))
TWIN_CALLS(cuMemAllocFromPoolAsync, _ptsz, (Address* at, size_t n, const int* pool, void* s), s,
           reserve(at, n, *pool))
TWIN_CALLS(cuMemFreeAsync, _ptsz, (Address, void* s), s, kSuccess)
CALL(cuMemHostAlloc, (Address* at, size_t n, unsigned), reserve(at, n, kHostMemory))
CALL(cuMemHostRegister_v2, (void*, size_t, unsigned), kSuccess)
CALL(cuMemHostGetDevicePointer_v2, (void** on_device, void* host, unsigned), give(on_device, host))
CALL(cuPointerGetAttribute, (int* type, int, Address at),
     (*type = type_of(at)) != 0 ? kSuccess : kInvalidValue)
CALL(cuMemCreate, (MemoryHandle* handle, size_t, const void*, uint64_t), reserve(handle, 1, 0))
CALL(cuMemAddressReserve, (Address* at, size_t n, size_t, Address, uint64_t),
     reserve(at, n, kDeviceMemory))
CALL(cuMemMap, (Address, size_t, size_t, MemoryHandle, uint64_t), kSuccess)
CALL(cuMemSetAccess, (Address, size_t, const void*, size_t), kSuccess)
CALL(cuMemUnmap, (Address, size_t), kSuccess)
CALL(cuMemRelease, (MemoryHandle), kSuccess)
CALL(cuMemGetInfo_v2, (size_t* unused, size_t* total), give(unused, *total = kCardBytes))
CALL(cuDeviceTotalMem_v2, (size_t* total, int), give(total, kCardBytes))

CALL(cuMemsetD8Async, (uint8_t* to, uint8_t value, size_t n, void* s),
     fill(queue_of(s), to, value, n))
TWIN_CALLS(cuMemsetD32Async, _ptsz, (uint32_t* to, uint32_t value, size_t n, void* s), s,
           fill(queue, to, value, n))
TWIN_CALLS(cuMemcpyAsync, _ptsz, (void* to, const void* from, size_t n, void* s), s,
           copy(queue, to, from, n))
TWIN_CALLS(cuMemcpyHtoD_v2, _ptds, (uint32_t* to, const uint32_t* from, size_t), nullptr,
           upload_from_pageable(queue, to, from))
TWIN_CALLS(cuMemcpyDtoH_v2, _ptds, (void* to, const void* from, size_t n), nullptr,
           copy(queue, to, from, n))
// clang-format on

}  // namespace gpufuzz::stand_in
