#pragma once

// As much of the driver's binary interface as the library needs, so that it builds without CUDA.
// tests/backends/preload/signatures.cpp holds all of it against the Toolkit's headers.

#include <cstddef>
#include <cstdint>

namespace gpufuzz::preload {

using Result = int;
constexpr Result kSuccess = 0;
constexpr Result kOutOfMemory = 2;
constexpr Result kDeinitialised = 4;
constexpr Result kNotFound = 500;
constexpr Result kNotReady = 600;
/// From here to kLaunchFailed, a kernel has failed and every later call says so.
constexpr Result kIllegalAddress = 700;
constexpr Result kLaunchFailed = 719;

using Address = uint64_t;
using MemoryHandle = uint64_t;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Function = struct OpaqueFunction*;
using Pool = struct OpaquePool*;
using Module = struct OpaqueModule*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;
using HostFunction = void (*)(void*);
using StreamCallback = void (*)(Stream, Result, void*);

constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;
constexpr uint64_t kLookUpLegacy = 1;
constexpr uint64_t kLookUpPerThread = 2;
constexpr unsigned kNonBlocking = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr unsigned kRegisterMapped = 2;
constexpr unsigned kRegisterReadOnly = 8;
constexpr int kRelaxedCapture = 2;
constexpr int kHeapLimit = 2;
constexpr int kMemoryTypeAttribute = 2;
constexpr int kHostMemory = 1;
constexpr int kArrayMemory = 3;
constexpr int kOnDevice = 1;
constexpr int kPinnedAllocation = 1;
constexpr int kReadWrite = 3;
constexpr uintptr_t kExtraBuffer = 1;
constexpr uintptr_t kExtraBufferSize = 2;

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
};

/// An operation of a stream on a word of memory.
struct ValueOperation {
  enum Type : int { kWait32 = 1, kWrite32 = 2, kWait64 = 4, kWrite64 = 5 };
  enum Comparison : unsigned { kAtLeast = 0, kEqual = 1, kAnd = 2, kNor = 3 };

  int type;
  Address address;
  uint64_t value;  ///< An operation on 32 bits leaves the upper half undefined.
  unsigned flags;  ///< Of a wait, the lowest two bits are its comparison.
  uint64_t reserved[2];
};

enum NodeType : int {
  kKernelNode = 0,
  kCopyNode = 1,
  kMemsetNode = 2,
  kHostNode = 3,
  kChildGraphNode = 4,
  kEmptyNode = 5,
  kWaitNode = 6,
  kRecordNode = 7,
  kAllocationNode = 10,
  kFreeNode = 11,
  kConditionalNode = 13,
};

struct Location {
  int type;
  int id;
};

struct AllocationProperties {
  int type;
  int handle_types;
  Location location;
};

struct Access {
  Location location;
  int flags;
};

/// One end of a pitched copy.
template <int Offsets, int Trailing>
struct CopyEnd {
  size_t offsets[Offsets];
  int memory_type;
  const void* host;
  Address device;
  void* array;
  size_t trailing[Trailing];
};

struct Copy2D {
  CopyEnd<2, 1> source;
  CopyEnd<2, 1> destination;
  size_t extents[2];
};

struct Copy3D {
  CopyEnd<4, 3> source;
  CopyEnd<4, 3> destination;
  size_t extents[3];
};

}  // namespace gpufuzz::preload

// The functions that the library itself calls: member, symbol, parameters.
#define GPUFUZZ_DRIVER_CALLS(X)                                                                \
  X(current_context, cuCtxGetCurrent, (Context*))                                              \
  X(push_context, cuCtxPushCurrent_v2, (Context))                                              \
  X(pop_context, cuCtxPopCurrent_v2, (Context*))                                               \
  X(context_device, cuCtxGetDevice, (int*))                                                    \
  X(get_limit, cuCtxGetLimit, (size_t*, int))                                                  \
  X(set_limit, cuCtxSetLimit, (int, size_t))                                                   \
  X(primary_state, cuDevicePrimaryCtxGetState, (int, unsigned*, int*))                         \
  X(retain_primary, cuDevicePrimaryCtxRetain, (Context*, int))                                 \
  X(release_primary, cuDevicePrimaryCtxRelease_v2, (int))                                      \
  X(load_module, cuModuleLoadData, (Module*, const void*))                                     \
  X(module_function, cuModuleGetFunction, (Function*, Module, const char*))                    \
  X(load_function, cuFuncLoad, (Function))                                                     \
  X(kernel_function, cuKernelGetFunction, (Function*, Function))                               \
  X(function_name, cuFuncGetName, (const char**, Function))                                    \
  X(kernel_name, cuKernelGetName, (const char**, Function))                                    \
  X(function_parameter, cuFuncGetParamInfo, (Function, size_t, size_t*, size_t*))              \
  X(kernel_parameter, cuKernelGetParamInfo, (Function, size_t, size_t*, size_t*))              \
  X(launch, cuLaunchKernel,                                                                    \
    (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,   \
     void**, void**))                                                                          \
  X(create_stream, cuStreamCreate, (Stream*, unsigned))                                        \
  X(destroy_stream, cuStreamDestroy_v2, (Stream))                                              \
  X(stream_context, cuStreamGetCtx, (Stream, Context*))                                        \
  X(stream_flags, cuStreamGetFlags, (Stream, unsigned*))                                       \
  X(query_stream, cuStreamQuery, (Stream))                                                     \
  X(wait_for_context, cuCtxSynchronize, ())                                                    \
  X(wait_for_stream, cuStreamSynchronize, (Stream))                                            \
  X(capture_status, cuStreamIsCapturing, (Stream, int*))                                       \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))                          \
  X(create_event, cuEventCreate, (Event*, unsigned))                                           \
  X(record_event, cuEventRecord, (Event, Stream))                                              \
  X(query_event, cuEventQuery, (Event))                                                        \
  X(destroy_event, cuEventDestroy_v2, (Event))                                                 \
  X(register_host, cuMemHostRegister_v2, (void*, size_t, unsigned))                            \
  X(device_address, cuMemHostGetDevicePointer_v2, (Address*, void*, unsigned))                 \
  X(pointer_attribute, cuPointerGetAttribute, (void*, int, Address))                           \
  X(fill_bytes, cuMemsetD8Async, (Address, unsigned char, size_t, Stream))                     \
  X(fill_words, cuMemsetD32Async, (Address, unsigned, size_t, Stream))                         \
  X(graph_nodes, cuGraphGetNodes, (Graph, GraphNode*, size_t*))                                \
  X(child_graph, cuGraphChildGraphNodeGetGraph, (GraphNode, Graph*))                           \
  X(node_type, cuGraphNodeGetType, (GraphNode, int*))                                          \
  X(node_dependencies, cuGraphNodeGetDependencies_v2, (GraphNode, GraphNode*, void*, size_t*)) \
  X(recorded_event, cuGraphEventRecordNodeGetEvent, (GraphNode, Event*))                       \
  X(awaited_event, cuGraphEventWaitNodeGetEvent, (GraphNode, Event*))                          \
  X(allocate, cuMemAlloc_v2, (Address*, size_t))                                               \
  X(error_name, cuGetErrorName, (Result, const char**))
