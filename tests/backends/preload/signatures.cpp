// Compiles only if the library's idea of the driver agrees with the Toolkit's headers.

// Without this, cuda.h hides the older and the per-thread symbols behind macros.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

#include <type_traits>

#include "backends/preload/library/driver_types.h"
#include "backends/preload/library/wrapped_calls.h"

namespace gpufuzz::preload {
namespace {

/// Handles that the library looks at must be the same kind of handle, not just pointers.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_same_v<Ours, Stream> || std::is_same_v<Theirs, CUstream>) {
    return std::is_same_v<Ours, Stream> && std::is_same_v<Theirs, CUstream>;
  } else if constexpr (std::is_same_v<Ours, Event> || std::is_same_v<Theirs, CUevent>) {
    return std::is_same_v<Ours, Event> && std::is_same_v<Theirs, CUevent>;
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           !std::is_floating_point_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool called_alike(Result (* /*ours*/)(Ours...), CUresult (* /*theirs*/)(Theirs...)) {
  return (passed_alike<Ours, Theirs>() && ...);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUFUZZ_CHECK(Theirs, parameters) \
  static_assert(called_alike(std::add_pointer_t<Result parameters>{}, Theirs{}));
#define GPUFUZZ_CHECK_PLAIN(name, suffix, version, parameters, ...) \
  GPUFUZZ_CHECK(PFN_##name##_v##version, parameters)                \
  GPUFUZZ_CHECK(decltype(&name##suffix), parameters)
#define GPUFUZZ_CHECK_TWINS(name, suffix, twin, version, twin_version, parameters, ...) \
  GPUFUZZ_CHECK(PFN_##name##_v##version, parameters)                                    \
  GPUFUZZ_CHECK(PFN_##name##_v##twin_version##twin, parameters)                         \
  GPUFUZZ_CHECK(decltype(&name##suffix), parameters)
#define GPUFUZZ_CHECK_CALL(member, symbol, parameters) GPUFUZZ_CHECK(decltype(&symbol), parameters)
// NOLINTEND(bugprone-macro-parentheses)

#if CUDA_VERSION >= 12080
GPUFUZZ_WRAPPED_IN_12(GPUFUZZ_CHECK_PLAIN, GPUFUZZ_CHECK_TWINS)
GPUFUZZ_DRIVER_CALLS(GPUFUZZ_CHECK_CALL)
static_assert(int{kConditionalNode} == CU_GRAPH_NODE_TYPE_CONDITIONAL);
#endif
#if CUDA_VERSION >= 13000
GPUFUZZ_NEW_IN_13(GPUFUZZ_CHECK_PLAIN, GPUFUZZ_CHECK_TWINS)
#endif

static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && kNotFound == CUDA_ERROR_NOT_FOUND);
static_assert(kDeinitialised == CUDA_ERROR_DEINITIALIZED && kNotReady == CUDA_ERROR_NOT_READY);
static_assert(kIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(kLookUpLegacy == CU_GET_PROC_ADDRESS_LEGACY_STREAM);
static_assert(kLookUpPerThread == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
static_assert(kNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);
static_assert(kRegisterMapped == CU_MEMHOSTREGISTER_DEVICEMAP);
static_assert(kRegisterReadOnly == CU_MEMHOSTREGISTER_READ_ONLY);
static_assert(kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kHeapLimit == CU_LIMIT_MALLOC_HEAP_SIZE);
static_assert(kMemoryTypeAttribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(kHostMemory == CU_MEMORYTYPE_HOST && kArrayMemory == CU_MEMORYTYPE_ARRAY);
static_assert(kOnDevice == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(kPinnedAllocation == CU_MEM_ALLOCATION_TYPE_PINNED);
static_assert(offsetof(AllocationProperties, location) == offsetof(CUmemPoolProps, location));
static_assert(kReadWrite == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
static_assert(kExtraBuffer == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
static_assert(kExtraBufferSize == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);

static_assert(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
static_assert(offsetof(AllocationProperties, location) == offsetof(CUmemAllocationProp, location));
static_assert(sizeof(Access) == sizeof(CUmemAccessDesc));

constexpr bool same(int ours, int theirs) { return ours == theirs; }
static_assert(same(kKernelNode, CU_GRAPH_NODE_TYPE_KERNEL) &&
              same(kCopyNode, CU_GRAPH_NODE_TYPE_MEMCPY));
static_assert(same(kMemsetNode, CU_GRAPH_NODE_TYPE_MEMSET) &&
              same(kHostNode, CU_GRAPH_NODE_TYPE_HOST));
static_assert(same(kEmptyNode, CU_GRAPH_NODE_TYPE_EMPTY) &&
              same(kWaitNode, CU_GRAPH_NODE_TYPE_WAIT_EVENT));
static_assert(same(kChildGraphNode, CU_GRAPH_NODE_TYPE_GRAPH));
static_assert(same(kRecordNode, CU_GRAPH_NODE_TYPE_EVENT_RECORD));
static_assert(same(kAllocationNode, CU_GRAPH_NODE_TYPE_MEM_ALLOC) &&
              same(kFreeNode, CU_GRAPH_NODE_TYPE_MEM_FREE));

static_assert(sizeof(ValueOperation) == sizeof(CUstreamBatchMemOpParams));
static_assert(offsetof(ValueOperation, flags) ==
              offsetof(CUstreamBatchMemOpParams, waitValue.flags));
static_assert(same(ValueOperation::kWait32, CU_STREAM_MEM_OP_WAIT_VALUE_32) &&
              same(ValueOperation::kWait64, CU_STREAM_MEM_OP_WAIT_VALUE_64));
static_assert(same(ValueOperation::kWrite32, CU_STREAM_MEM_OP_WRITE_VALUE_32) &&
              same(ValueOperation::kWrite64, CU_STREAM_MEM_OP_WRITE_VALUE_64));
static_assert(same(ValueOperation::kAtLeast, CU_STREAM_WAIT_VALUE_GEQ) &&
              same(ValueOperation::kEqual, CU_STREAM_WAIT_VALUE_EQ));
static_assert(same(ValueOperation::kAnd, CU_STREAM_WAIT_VALUE_AND) &&
              same(ValueOperation::kNor, CU_STREAM_WAIT_VALUE_NOR));

template <class Ours, class Theirs>
constexpr bool kSameCopy = sizeof(Ours) == sizeof(Theirs) &&
                           offsetof(Ours, source.memory_type) == offsetof(Theirs, srcMemoryType) &&
                           offsetof(Ours, source.device) == offsetof(Theirs, srcDevice) &&
                           offsetof(Ours, destination.host) == offsetof(Theirs, dstHost) &&
                           offsetof(Ours, extents) == offsetof(Theirs, WidthInBytes);
static_assert(kSameCopy<Copy2D, CUDA_MEMCPY2D> && kSameCopy<Copy3D, CUDA_MEMCPY3D> &&
              kSameCopy<Copy3D, CUDA_MEMCPY3D_PEER>);

}  // namespace
}  // namespace gpufuzz::preload
