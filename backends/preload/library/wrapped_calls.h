#pragma once

// Every function of the driver that the library wraps.
//
//   PLAIN(name, suffix, version, parameters, arguments, action)
//   TWINS(name, suffix, per-thread suffix, version, per-thread version, parameters, ...)
//
// The symbol is the name plus the suffixes, and the version is the one that gave it this
// signature. The action may use the parameters, `call` (which makes the program's own call),
// `site` (see entry_points.cpp) and `site.name`.

/// A Call that the Observer sees.
#define GPUFUZZ_SEEN(method, ...) Call([&] { return observer().method(__VA_ARGS__, call); })

// clang-format off
#define GPUFUZZ_SHAPE unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz

#define GPUFUZZ_LAUNCHES(PLAIN, TWINS) \
  TWINS(cuLaunchKernel, , _ptsz, 4000, 7000, \
        (Function f, GPUFUZZ_SHAPE, unsigned bytes, Stream s, void** values, void** extra), \
        (f, gx, gy, gz, bx, by, bz, bytes, s, values, extra), site.kernel(f, s, values, extra)) \
  TWINS(cuLaunchCooperativeKernel, , _ptsz, 9000, 9000, \
        (Function f, GPUFUZZ_SHAPE, unsigned bytes, Stream s, void** values), \
        (f, gx, gy, gz, bx, by, bz, bytes, s, values), site.kernel(f, s, values, nullptr)) \
  TWINS(cuLaunchKernelEx, , _ptsz, 11060, 11060, \
        (const LaunchConfig* config, Function f, void** values, void** extra), \
        (config, f, values, extra), \
        config != nullptr ? site.kernel(f, config->stream, values, extra) : call()) \
  TWINS(cuGraphLaunch, , _ptsz, 10000, 10000, (GraphExec graph, Stream s), (graph, s), \
        site.graph(graph, s))

// A copy and its asynchronous form, which takes a stream as well.
#define GPUFUZZ_LIST(...) __VA_ARGS__
#define GPUFUZZ_COPY(TWINS, name, suffix, version, parameters, arguments, ...) \
  TWINS(name, suffix, _ptds, version, 7000, parameters, arguments, site.copy(__VA_ARGS__)) \
  TWINS(name##Async, suffix, _ptsz, version, 7000, (GPUFUZZ_LIST parameters, Stream s), \
        (GPUFUZZ_LIST arguments, s), site.copy_on(s, __VA_ARGS__))

#define GPUFUZZ_COPIES(PLAIN, TWINS) \
  GPUFUZZ_COPY(TWINS, cuMemcpy, , 4000, (Address to, Address from, size_t n), (to, from, n), \
               to, from, n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyHtoD, _v2, 3020, (Address to, const void* from, size_t n), \
               (to, from, n), to, key_of(from), n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyDtoH, _v2, 3020, (void* to, Address from, size_t n), \
               (to, from, n), key_of(to), from, n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyDtoD, _v2, 3020, (Address to, Address from, size_t n), \
               (to, from, n), to, from, n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyPeer, , 4000, \
               (Address to, Context theirs, Address from, Context ours, size_t n), \
               (to, theirs, from, ours, n), to, from, n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyHtoA, _v2, 3020, (void* to, size_t at, const void* from, size_t n), \
               (to, at, from, n), 0, key_of(from), n) \
  GPUFUZZ_COPY(TWINS, cuMemcpyAtoH, _v2, 3020, (void* to, void* from, size_t at, size_t n), \
               (to, from, at, n), key_of(to), 0, n) \
  GPUFUZZ_COPY(TWINS, cuMemcpy2D, _v2, 3020, (const Copy2D* copy), (copy), copy) \
  GPUFUZZ_COPY(TWINS, cuMemcpy3D, _v2, 3020, (const Copy3D* copy), (copy), copy) \
  GPUFUZZ_COPY(TWINS, cuMemcpy3DPeer, , 4000, (const Copy3D* copy), (copy), copy) \
  TWINS(cuMemcpy2DUnaligned, _v2, _ptds, 3020, 7000, (const Copy2D* copy), (copy), \
        site.copy(copy)) \
  TWINS(cuMemcpyDtoA, _v2, _ptds, 3020, 7000, (void* to, size_t at, Address from, size_t n), \
        (to, at, from, n), site.copy(0, from, n)) \
  TWINS(cuMemcpyAtoD, _v2, _ptds, 3020, 7000, (Address to, void* from, size_t at, size_t n), \
        (to, from, at, n), site.copy(to, 0, n)) \
  TWINS(cuMemcpyAtoA, _v2, _ptds, 3020, 7000, \
        (void* to, size_t to_at, void* from, size_t from_at, size_t n), \
        (to, to_at, from, from_at, n), site.copy(0, 0, n))

// CUDA 12.8 added these, and CUDA 13 took their `failed` away.
#define GPUFUZZ_BATCHES(PLAIN, TWINS) \
  TWINS(cuMemcpyBatchAsync, , _ptsz, 12080, 12080, \
        (Address* to, Address* from, size_t* sizes, size_t n, void* options, size_t* starts, \
         size_t count, size_t* failed, Stream s), \
        (to, from, sizes, n, options, starts, count, failed, s), \
        site.batch(s, {to, from, sizes, n})) \
  TWINS(cuMemcpy3DBatchAsync, , _ptsz, 12080, 12080, \
        (size_t n, void* copies, size_t* failed, uint64_t flags, Stream s), \
        (n, copies, failed, flags, s), site.batch(s))

#define GPUFUZZ_NEW_IN_13(PLAIN, TWINS) \
  TWINS(cuMemcpyBatchAsync, _v2, _ptsz, 13000, 13000, \
        (Address* to, Address* from, size_t* sizes, size_t n, void* options, size_t* starts, \
         size_t count, Stream s), \
        (to, from, sizes, n, options, starts, count, s), site.batch(s, {to, from, sizes, n})) \
  TWINS(cuMemcpy3DBatchAsync, _v2, _ptsz, 13000, 13000, \
        (size_t n, void* copies, uint64_t flags, Stream s), (n, copies, flags, s), site.batch(s)) \
  PLAIN(cuCtxSynchronize, _v2, 13000, (Context context), (context), \
        synchronise_context(context != nullptr ? context : current_context(), call)) \
  PLAIN(cuMemGetDefaultMemPool, , 13000, (Pool* pool, Location* where, int type), \
        (pool, where, type), note_pool(pool, where, type, call)) \
  PLAIN(cuMemGetMemPool, , 13000, (Pool* pool, Location* where, int type), (pool, where, type), \
        note_pool(pool, where, type, call))

#define GPUFUZZ_MEMSET(TWINS, name, parameters, arguments, ...) \
  TWINS(name, _v2, _ptds, 3020, 7000, parameters, arguments, site.copy(Region{to, __VA_ARGS__})) \
  TWINS(name##Async, , _ptsz, 3020, 7000, (GPUFUZZ_LIST parameters, Stream s), \
        (GPUFUZZ_LIST arguments, s), site.copy_on(s, Region{to, __VA_ARGS__}))

#define GPUFUZZ_MEMSETS_OF(TWINS, bits) \
  GPUFUZZ_MEMSET(TWINS, cuMemsetD##bits, (Address to, uint##bits##_t value, size_t n), \
                 (to, value, n), n * sizeof value) \
  GPUFUZZ_MEMSET(TWINS, cuMemsetD2D##bits, \
                 (Address to, size_t pitch, uint##bits##_t value, size_t width, size_t height), \
                 (to, pitch, value, width, height), width * sizeof value, height, pitch)

#define GPUFUZZ_ORDERING(PLAIN, TWINS) \
  TWINS(cuEventRecord, , _ptsz, 2000, 7000, (Event e, Stream s), (e, s), \
        record_event(e, site.stream(s), GPUFUZZ_SEEN(record, e, site.stream(s)))) \
  TWINS(cuEventRecordWithFlags, , _ptsz, 11010, 11010, (Event e, Stream s, unsigned flags), \
        (e, s, flags), record_event(e, site.stream(s), GPUFUZZ_SEEN(record, e, site.stream(s)))) \
  TWINS(cuStreamWaitEvent, , _ptsz, 3020, 7000, (Stream s, Event e, unsigned flags), \
        (s, e, flags), queue_wait(site.stream(s), e, GPUFUZZ_SEEN(wait, site.stream(s), e))) \
  TWINS(cuStreamSynchronize, , _ptsz, 2000, 7000, (Stream s), (s), \
        wait_for_stream(site.stream(s), GPUFUZZ_SEEN(await_stream, site.stream(s)))) \
  TWINS(cuStreamQuery, , _ptsz, 2000, 7000, (Stream s), (s), \
        observer().await_stream(site.stream(s), call)) \
  PLAIN(cuEventQuery, , 2000, (Event e), (e), observer().await_events(e, e, call)) \
  PLAIN(cuEventElapsedTime, , 2000, (float* time, Event from, Event to), (time, from, to), \
        (++shared()[Counter::kTimings], observer().await_events(from, to, call))) \
  PLAIN(cuEventElapsedTime, _v2, 12080, (float* time, Event from, Event to), (time, from, to), \
        (++shared()[Counter::kTimings], observer().await_events(from, to, call))) \
  PLAIN(cuEventDestroy, _v2, 4000, (Event e), (e), observer().destroy_event(e, call)) \
  PLAIN(cuCtxRecordEvent, , 12050, (Context context, Event e), (context, e), \
        observer().record_context(e, context, call)) \
  PLAIN(cuCtxWaitEvent, , 12050, (Context context, Event e), (context, e), \
        observer().wait_in_context(context, e, call)) \
  TWINS(cuLaunchHostFunc, , _ptsz, 10000, 10000, (Stream s, HostFunction f, void* data), \
        (s, f, data), observer().queue_function(site.stream(s), f, data, call)) \
  TWINS(cuStreamAddCallback, , _ptsz, 5000, 7000, \
        (Stream s, StreamCallback f, void* data, unsigned flags), (s, f, data, flags), \
        observer().queue_callback(site.stream(s), f, data, call)) \
  PLAIN(cuEventSynchronize, , 2000, (Event e), (e), \
        wait_for_event(e, GPUFUZZ_SEEN(await_events, e, e))) \
  PLAIN(cuCtxSynchronize, , 2000, (), (), synchronise_context(current_context(), call)) \
  PLAIN(cuStreamDestroy, _v2, 4000, (Stream s), (s), \
        destroy_stream(s, GPUFUZZ_SEEN(destroy_stream, s))) \
  TWINS(cuStreamBeginCapture, _v2, _ptsz, 10010, 10010, (Stream s, int mode), (s, mode), \
        begin_capture(site.stream(s), call)) \
  TWINS(cuStreamBeginCaptureToGraph, , _ptsz, 12030, 12030, \
        (Stream s, void* graph, const void* nodes, const void* edges, size_t n, int mode), \
        (s, graph, nodes, edges, n, mode), begin_capture(site.stream(s), call)) \
  TWINS(cuStreamEndCapture, , _ptsz, 10000, 10000, (Stream s, void** graph), (s, graph), \
        end_capture(site.stream(s), call))

#define GPUFUZZ_VALUE(TWINS, name, bits, version, type) \
  GPUFUZZ_VALUE_AS(TWINS, name, , bits, version, type) \
  GPUFUZZ_VALUE_AS(TWINS, name, _v2, bits, 11070, type)
#define GPUFUZZ_VALUE_AS(TWINS, name, suffix, bits, version, type) \
  TWINS(name##bits, suffix, _ptsz, version, version, \
        (Stream s, Address at, uint##bits##_t value, unsigned flags), (s, at, value, flags), \
        site.value(s, {ValueOperation::type##bits, at, value, flags}))
#define GPUFUZZ_VALUE_BATCH(TWINS, suffix, version) \
  TWINS(cuStreamBatchMemOp, suffix, _ptsz, version, version, \
        (Stream s, unsigned n, ValueOperation* all, unsigned flags), (s, n, all, flags), \
        observer().operate_on_values(site.stream(s), all, n, call))

#define GPUFUZZ_VALUES(TWINS) \
  GPUFUZZ_VALUE(TWINS, cuStreamWaitValue, 32, 8000, kWait) \
  GPUFUZZ_VALUE(TWINS, cuStreamWaitValue, 64, 9000, kWait) \
  GPUFUZZ_VALUE(TWINS, cuStreamWriteValue, 32, 8000, kWrite) \
  GPUFUZZ_VALUE(TWINS, cuStreamWriteValue, 64, 9000, kWrite) \
  GPUFUZZ_VALUE_BATCH(TWINS, , 8000) \
  GPUFUZZ_VALUE_BATCH(TWINS, _v2, 11070)

#define GPUFUZZ_GRAPHS(PLAIN, TWINS) \
  PLAIN(cuGraphInstantiate, _v2, 11000, \
        (GraphExec* made, Graph graph, GraphNode* failed, char* log, size_t n), \
        (made, graph, failed, log, n), observer().instantiate(made, graph, call)) \
  PLAIN(cuGraphInstantiateWithFlags, , 11040, (GraphExec* made, Graph graph, uint64_t flags), \
        (made, graph, flags), observer().instantiate(made, graph, call)) \
  TWINS(cuGraphInstantiateWithParams, , _ptsz, 12000, 12000, \
        (GraphExec* made, Graph graph, void* options), (made, graph, options), \
        observer().instantiate(made, graph, call)) \
  PLAIN(cuGraphExecDestroy, , 10000, (GraphExec graph), (graph), \
        observer().destroy_graph(graph, call))

#define GPUFUZZ_MEMORY(PLAIN, TWINS) \
  PLAIN(cuMemAlloc, _v2, 3020, (Address* at, size_t n), (at, n), \
        allocate(site.name, at, n, nullptr, call)) \
  PLAIN(cuMemAllocPitch, _v2, 3020, \
        (Address* at, size_t* pitch, size_t width, size_t height, unsigned element), \
        (at, pitch, width, height, element), \
        allocate_pitched(site.name, at, pitch, width, height, call)) \
  PLAIN(cuMemFree, _v2, 3020, (Address at), (at), free_block(at, nullptr, call)) \
  TWINS(cuMemAllocAsync, , _ptsz, 11020, 11020, (Address* at, size_t n, Stream s), (at, n, s), \
        allocate(site.name, at, n, site.stream(s), call)) \
  TWINS(cuMemAllocFromPoolAsync, , _ptsz, 11020, 11020, \
        (Address* at, size_t n, Pool pool, Stream s), (at, n, pool, s), \
        is_device_pool(pool) ? allocate(site.name, at, n, site.stream(s), call) : call()) \
  PLAIN(cuMemPoolCreate, , 11020, (Pool* pool, const AllocationProperties* kind), (pool, kind), \
        kind != nullptr ? note_pool(pool, &kind->location, kind->type, call) : call()) \
  PLAIN(cuMemPoolDestroy, , 11020, (Pool pool), (pool), forget_pool(pool, call)) \
  TWINS(cuMemFreeAsync, , _ptsz, 11020, 11020, (Address at, Stream s), (at, s), \
        free_block(at, site.stream(s), call)) \
  PLAIN(cuMemCreate, , 10020, \
        (MemoryHandle* h, size_t n, const AllocationProperties* kind, uint64_t flags), \
        (h, n, kind, flags), create_memory(site.name, h, n, kind, call)) \
  PLAIN(cuMemRetainAllocationHandle, , 11000, (MemoryHandle* h, void* at), (h, at), \
        retain_memory(h, call)) \
  PLAIN(cuMemRelease, , 10020, (MemoryHandle h), (h), release_memory(h, call)) \
  PLAIN(cuMemExportToShareableHandle, , 10020, \
        (void* out, MemoryHandle h, int type, uint64_t flags), (out, h, type, flags), \
        share_memory(h, call)) \
  PLAIN(cuMulticastBindMem, , 12010, \
        (MemoryHandle group, size_t at, MemoryHandle h, size_t from, size_t n, uint64_t flags), \
        (group, at, h, from, n, flags), share_memory(h, call)) \
  PLAIN(cuMemMap, , 10020, (Address at, size_t n, size_t from, MemoryHandle h, uint64_t flags), \
        (at, n, from, h, flags), map_memory(at, n, h, call)) \
  PLAIN(cuMemUnmap, , 10020, (Address at, size_t n), (at, n), unmap_memory(at, n, call)) \
  PLAIN(cuMemSetAccess, , 10020, (Address at, size_t n, const Access* access, size_t count), \
        (at, n, access, count), set_access(at, n, access, count, call)) \
  PLAIN(cuMemAllocHost, _v2, 3020, (void** at, size_t n), (at, n), \
        allocate_pinned(site.name, at, n, GPUFUZZ_SEEN(allocate_pinned, site.name, at, n))) \
  PLAIN(cuMemHostAlloc, , 2020, (void** at, size_t n, unsigned flags), (at, n, flags), \
        allocate_pinned(site.name, at, n, GPUFUZZ_SEEN(allocate_pinned, site.name, at, n))) \
  PLAIN(cuMemHostRegister, _v2, 6050, (void* at, size_t n, unsigned flags), (at, n, flags), \
        observer().register_pinned(site.name, at, n, flags, call)) \
  PLAIN(cuMemHostUnregister, , 4000, (void* at), (at), observer().free_pinned(at, call)) \
  PLAIN(cuMemFreeHost, , 2000, (void* at), (at), \
        at != nullptr ? wait_for_every_context(GPUFUZZ_SEEN(free_pinned, at)) : call()) \
  PLAIN(cuMemGetInfo, _v2, 3020, (size_t* unused, size_t* total), (unused, total), \
        report_free_and_total(unused, total, call)) \
  PLAIN(cuDeviceTotalMem, _v2, 3020, (size_t* total, int device), (total, device), \
        report_total(total, call))

#define GPUFUZZ_CONTEXTS(PLAIN, TWINS) \
  PLAIN(cuInit, , 2000, (unsigned flags), (flags), call()) \
  PLAIN(cuCtxSetLimit, , 3010, (int limit, size_t value), (limit, allowed_limit(limit, value)), \
        call()) \
  PLAIN(cuCtxDestroy, _v2, 4000, (Context context), (context), destroy_context(context, call)) \
  PLAIN(cuDevicePrimaryCtxRelease, , 7000, (int device), (device), \
        release_primary_context(device, call)) \
  PLAIN(cuDevicePrimaryCtxReset, , 7000, (int device), (device), \
        release_primary_context(device, call)) \
  PLAIN(cuDevicePrimaryCtxRelease, _v2, 11000, (int device), (device), \
        release_primary_context(device, call)) \
  PLAIN(cuDevicePrimaryCtxReset, _v2, 11000, (int device), (device), \
        release_primary_context(device, call)) \
  PLAIN(cuGetProcAddress, , 11030, (const char* name, void** found, int version, uint64_t flags), \
        (name, found, version, flags), substitute_wrapper(name, found, version, call)) \
  PLAIN(cuGetProcAddress, _v2, 12000, \
        (const char* name, void** found, int version, uint64_t flags, int* status), \
        (name, found, version, flags, status), substitute_wrapper(name, found, version, call))

#define GPUFUZZ_WRAPPED_IN_12(PLAIN, TWINS) \
  GPUFUZZ_LAUNCHES(PLAIN, TWINS) \
  GPUFUZZ_COPIES(PLAIN, TWINS) \
  GPUFUZZ_BATCHES(PLAIN, TWINS) \
  GPUFUZZ_MEMSETS_OF(TWINS, 8) \
  GPUFUZZ_MEMSETS_OF(TWINS, 16) \
  GPUFUZZ_MEMSETS_OF(TWINS, 32) \
  GPUFUZZ_ORDERING(PLAIN, TWINS) \
  GPUFUZZ_VALUES(TWINS) \
  GPUFUZZ_GRAPHS(PLAIN, TWINS) \
  GPUFUZZ_MEMORY(PLAIN, TWINS) \
  GPUFUZZ_CONTEXTS(PLAIN, TWINS)

#define GPUFUZZ_WRAPPED_CALLS(PLAIN, TWINS) \
  GPUFUZZ_WRAPPED_IN_12(PLAIN, TWINS) \
  GPUFUZZ_NEW_IN_13(PLAIN, TWINS)
// clang-format on
