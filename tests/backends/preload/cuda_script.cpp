// A CUDA program that does what its arguments say, on the real driver or the stand-in.
//
//   gpufuzz-cuda-script ROUTE 'alloc x 4; set x 7 s; sync s; print x'
//
// ROUTE is how it reaches the driver: linked, dlsym, lookup, lookup-v2 or per-thread. Stream 0 is
// the default stream and `blocking` a blocking one; any other name is a non-blocking stream or an
// event. A call that fails ends the program with status 1, unless its statement starts with `try`.

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <thread>

#include "backends/preload/library/driver_types.h"

// Only their addresses are taken.
extern "C" void cuLaunchKernel(), cuMemsetD32Async(), cuMemAlloc_v2(), cuStreamSynchronize();

namespace gpufuzz::cuda_script {
namespace {

using namespace preload;

/// `scale::twice(unsigned*, unsigned const*)` doubles a word, `bump` adds 1 to one atomically, and
/// `linger` takes its time.
constexpr const char* kKernels = R"(
.version 4.0
.target sm_50
.address_size 64
.visible .entry _ZN5scale5twiceEPjPKj(.param .u64 to, .param .u64 from) {
  .reg .u64 %to, %from;
  .reg .u32 %word;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  ld.u32 %word, [%from];
  add.u32 %word, %word, %word;
  st.u32 [%to], %word;
}
.visible .entry bump(.param .u64 word) {
  .reg .u64 %word;
  ld.param.u64 %word, [word];
  red.add.u32 [%word], 1;
}
.visible .entry linger(.param .u64 nanoseconds) {
  .reg .u64 %end, %now;
  .reg .pred %early;
  ld.param.u64 %end, [nanoseconds];
  mov.u64 %now, %globaltimer;
  add.u64 %end, %end, %now;
AGAIN:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %early, %now, %end;
  @%early bra AGAIN;
})";

struct Buffer {
  std::string kind;
  size_t bytes = 0;
  Address address = 0;
};

std::string route;
std::istringstream words;
std::map<std::string, Buffer> buffers;
std::map<std::string, void*> handles;
void* context = nullptr;

void* exported(const std::string& symbol) {
  return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol.c_str());
}

void* look_up(const std::string& name, int version) {
  using LookUp = Result (*)(const char*, void**, int, uint64_t, int*);
  // Like cudart, it asks cuGetProcAddress for cuGetProcAddress.
  void* found = exported(route == "lookup" ? "cuGetProcAddress" : "cuGetProcAddress_v2");
  reinterpret_cast<LookUp>(found)("cuGetProcAddress", &found, route == "lookup" ? 11030 : 12000, 0,
                                  nullptr);
  reinterpret_cast<LookUp>(found)(name.c_str(), &found, version,
                                  route == "per-thread" ? kLookUpPerThread : 0, nullptr);
  return found;
}

void* find_function(const std::string& symbol) {
  static const std::map<std::string, void (*)()> linked{
      {"cuLaunchKernel", cuLaunchKernel},
      {"cuMemsetD32Async", cuMemsetD32Async},
      {"cuMemAlloc_v2", cuMemAlloc_v2},
      {"cuStreamSynchronize", cuStreamSynchronize}};
  if (route == "linked" && linked.contains(symbol)) {
    return reinterpret_cast<void*>(linked.at(symbol));
  }
  return route == "linked" || route == "dlsym" ? exported(symbol)
                                               : look_up(symbol.substr(0, symbol.find('_')), 12000);
}

template <class... Arguments>
Result attempt(const std::string& symbol, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(find_function(symbol))(arguments...);
}

template <class... Arguments>
void cu(const std::string& symbol, Arguments... arguments) {
  if (const Result result = attempt(symbol, arguments...); result != kSuccess) {
    throw std::runtime_error(result == kOutOfMemory ? "out of memory"
                                                    : symbol + ": " + std::to_string(result));
  }
}

std::string word() {
  std::string text;
  words >> text;
  return text;
}

uint64_t number() { return std::stoull(word(), nullptr, 0); }

Address address() { return buffers.at(word()).address; }

void* stream() {
  const std::string name = word();
  if (name != "0" && handles[name] == nullptr) {
    cu("cuStreamCreate", &handles[name], name == "blocking" ? 0 : kNonBlocking);
  }
  return handles[name];
}

void* event() {
  void*& handle = handles[word()];
  if (handle == nullptr) {
    cu("cuEventCreate", &handle, kEventWithoutTiming);
  }
  return handle;
}

void start_context() {
  cu("cuDevicePrimaryCtxRetain", &context, 0);
  cu("cuCtxSetCurrent", context);
  handles.clear();
  void* module = nullptr;
  cu("cuModuleLoadData", &module, kKernels);
  cu("cuModuleGetFunction", &handles["twice"], module, "_ZN5scale5twiceEPjPKj");
  cu("cuModuleGetFunction", &handles["linger"], module, "linger");
  cu("cuModuleGetFunction", &handles["bump"], module, "bump");
}

void allocate_virtual(Buffer& buffer) {
  struct {
    AllocationProperties known{1, 0, {kOnDevice, 0}};
    uint64_t rest[2]{};
  } const properties;
  const Access access{{kOnDevice, 0}, kReadWrite};
  const uint64_t zero = 0;
  MemoryHandle handle = 0;
  cu("cuMemCreate", &handle, buffer.bytes, &properties, zero);
  cu("cuMemAddressReserve", &buffer.address, buffer.bytes, zero, zero, zero);
  cu("cuMemMap", buffer.address, buffer.bytes, zero, handle, zero);
  cu("cuMemRelease", handle);
  cu("cuMemSetAccess", buffer.address, buffer.bytes, &access, size_t{1});
}

void allocate(const std::string& kind) {
  Buffer& buffer = buffers[word()];
  buffer = {kind, number()};
  size_t pitch = 0;
  if (kind == "alloc") {
    cu("cuMemAlloc_v2", &buffer.address, buffer.bytes);
  } else if (kind == "pitched") {
    cu("cuMemAllocPitch_v2", &buffer.address, &pitch, buffer.bytes, size_t{2}, 4);
  } else if (kind == "pinned") {
    cu("cuMemHostAlloc", &buffer.address, buffer.bytes, 0);
  } else if (kind == "pooled") {
    cu("cuMemAllocAsync", &buffer.address, buffer.bytes, nullptr);
  } else {
    allocate_virtual(buffer);
  }
}

/// From a pool of its own, in the memory of the device or of the host's first NUMA node.
void allocate_from_pool(bool on_host) {
  constexpr int kOnNumaNode = 3;
  const struct {
    AllocationProperties known;
    uint64_t rest[9]{};
  } properties{{kPinnedAllocation, 0, {on_host ? kOnNumaNode : kOnDevice, 0}}};
  void* pool = nullptr;
  cu("cuMemPoolCreate", &pool, &properties);
  Buffer& buffer = buffers[word()];
  buffer = {"pooled", number()};
  cu("cuMemAllocFromPoolAsync", &buffer.address, buffer.bytes, pool, nullptr);
}

/// Makes the context of that name current. `primary` is there from the start.
void enter_context() {
  const std::string name = word();
  void*& entered = name == "primary" ? context : handles[name];
  if (entered == nullptr) {
    reinterpret_cast<Result (*)(void**, unsigned, int)>(exported("cuCtxCreate_v2"))(&entered, 0, 0);
  }
  cu("cuCtxSetCurrent", entered);
}

void reset_as_cudart_does() {
  reinterpret_cast<Result (*)(int)>(look_up("cuDevicePrimaryCtxReset", 7000))(0);
  start_context();
}

void release() {
  const Buffer& buffer = buffers.at(word());
  if (buffer.kind == "pooled") {
    cu("cuMemFreeAsync", buffer.address, nullptr);
  } else if (buffer.kind == "virtual") {
    cu("cuMemUnmap", buffer.address, buffer.bytes);
  } else {
    cu("cuMemFree_v2", buffer.address);
  }
}

/// Braces evaluate the words from left to right.
struct Ordered {
  template <class... Arguments>
  explicit Ordered(const std::string& symbol, Arguments... arguments) {
    cu(symbol, arguments...);
  }
};

void launch(const std::string& kernel) {
  uint64_t first = kernel != "linger" ? address() : number() * 1'000'000;
  uint64_t second = kernel == "twice" ? address() : 0;
  void* values[] = {&first, &second};
  cu("cuLaunchKernel", handles[kernel], 1, 1, 1, 1, 1, 1, 0, stream(), values, nullptr);
}

uint32_t download() {
  const Buffer& buffer = buffers.at(word());
  uint32_t value = 0;
  if (buffer.kind == "pinned") {
    return *reinterpret_cast<uint32_t*>(buffer.address);
  }
  cu("cuMemcpyDtoH_v2", &value, buffer.address, sizeof value);
  return value;
}

void end_capture() {
  void* graph = nullptr;
  size_t nodes = 0;
  cu("cuStreamEndCapture", stream(), &graph);
  cu("cuGraphGetNodes", graph, nullptr, &nodes);
  cu("cuGraphInstantiateWithFlags", &handles["graph"], graph, uint64_t{0});
  std::cout << nodes << " nodes\n";
}

void add_view() {
  Buffer& view = buffers[word()];
  view = buffers.at(word());
  view.address += number();
}

/// The callback writes a word of pinned memory.
void queue_callback() {
  const Address target = address();
  const HostFunction write = [](void* at) { *static_cast<uint32_t*>(at) = 9; };
  cu("cuLaunchHostFunc", stream(), write, target);
}

void time_stream() {
  void* timed = stream();
  void* marks[2] = {};
  for (void*& mark : marks) {
    cu("cuEventCreate", &mark, 0);
    cu("cuEventRecord", mark, timed);
  }
  float milliseconds = 0;
  while (attempt("cuEventElapsedTime", &milliseconds, marks[0], marks[1]) == kNotReady) {
  }
}

void print_card() {
  size_t unused = 0;
  size_t total = 0;
  size_t card = 0;
  cu("cuMemGetInfo_v2", &unused, &total);
  cu("cuDeviceTotalMem_v2", &card, 0);
  std::cout << unused << " of " << total << " of " << card << "\n";
}

void print_readiness(Result result) { std::cout << (result == kSuccess ? "ready\n" : "pending\n"); }

void nap(uint64_t milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

void wait_on_helper_thread() {
  std::thread([awaited = stream()] {
    cu("cuCtxSetCurrent", context);
    cu("cuStreamSynchronize", awaited);
  }).detach();
  nap(30);
}

template <class Signature>
Signature* own_function(const char* name) {
  return reinterpret_cast<Signature*>(dlsym(RTLD_DEFAULT, name));
}

void request_stall() {
  const auto launch = static_cast<uint32_t>(number());
  own_function<void(uint32_t, uint32_t)>("gpufuzz_stall")(launch, number() * 1000);
}

void run_statement();

void run_on_ended_thread() {
  std::thread([] {
    cu("cuCtxSetCurrent", context);
    run_statement();
  }).join();
  nap(10);
}

/// Whether `found` lies in the preloaded library.
void print_owner(void* found) {
  Dl_info info{};
  dladdr(found, &info);
  const bool ours = found != nullptr && std::string(info.dli_fname).ends_with("preload.so");
  std::cout << (ours ? "wrapped\n" : "not wrapped\n");
}

// clang-format off
const std::map<std::string, std::function<void()>> kStatements{
    {"alloc", [] { allocate("alloc"); }},
    {"pitched", [] { allocate("pitched"); }},
    {"pinned", [] { allocate("pinned"); }},
    {"pooled", [] { allocate("pooled"); }},
    {"virtual", [] { allocate("virtual"); }},
    {"device-pool", [] { allocate_from_pool(false); }},
    {"host-pool", [] { allocate_from_pool(true); }},
    {"free", release},
    {"context", enter_context},
    {"old-reset", reset_as_cudart_does},
    {"twice", [] { launch("twice"); }},
    {"linger", [] { launch("linger"); }},
    {"bump", [] { launch("bump"); }},
    {"view", add_view},
    {"callback", queue_callback},
    {"time", time_stream},
    {"free-at-once", [] { cu("cuMemFree_v2", address()); }},
    {"free-on", [] { Ordered{"cuMemFreeAsync", address(), stream()}; }},
    {"upload", [] {
       const Buffer& to = buffers.at(word());
       cu("cuMemcpyHtoD_v2", to.address, std::string(to.bytes, 'x').data(), to.bytes);
     }},
    {"write-value", [] { Ordered{"cuStreamWriteValue32_v2", stream(), address(), number(), 0}; }},
    {"wait-value", [] { Ordered{"cuStreamWaitValue32_v2", stream(), address(), number(), 0}; }},
    {"exit-at-once", [] { _exit(0); }},
    {"write-to-code", [] { *reinterpret_cast<volatile char*>(&nap) = 0; }},
    {"set", [] { Ordered{"cuMemsetD32Async", address(), uint32_t(number()), 1UL, stream()}; }},
    {"copy", [] { Ordered{"cuMemcpyAsync", address(), address(), 4UL, stream()}; }},
    {"fetch", [] { uint32_t to = 0; Ordered{"cuMemcpyAsync", &to, address(), 4UL, stream()}; }},
    {"write", [] { auto* to = reinterpret_cast<uint32_t*>(address()); *to = number(); }},
    {"print", [] { std::cout << std::hex << download() << std::dec << "\n"; }},
    {"expect", [] {
       if (const uint32_t value = download(); value != number()) {
         throw std::runtime_error("wrong value");
       }
     }},
    {"record", [] { Ordered{"cuEventRecord", event(), stream()}; }},
    {"wait", [] { Ordered{"cuStreamWaitEvent", stream(), event(), 0}; }},
    {"sync", [] { cu("cuStreamSynchronize", stream()); }},
    {"sync-event", [] { cu("cuEventSynchronize", event()); }},
    {"sync-all", [] { cu("cuCtxSynchronize"); }},
    {"sync-on-helper", wait_on_helper_thread},
    {"query", [] { print_readiness(attempt("cuStreamQuery", stream())); }},
    {"query-event", [] { print_readiness(attempt("cuEventQuery", event())); }},
    {"destroy", [] { cu("cuStreamDestroy_v2", stream()); }},
    {"capture", [] { cu("cuStreamBeginCapture_v2", stream(), kRelaxedCapture); }},
    {"end-capture", end_capture},
    {"graph", [] { cu("cuGraphLaunch", handles["graph"], stream()); }},
    {"card", print_card},
    {"heap", [] { size_t n = 0; cu("cuCtxGetLimit", &n, kHeapLimit); std::cout << n << "\n"; }},
    {"set-heap", [] { cu("cuCtxSetLimit", kHeapLimit, number()); }},
    {"reset", [] { cu("cuDevicePrimaryCtxReset_v2", 0); start_context(); }},
    {"stall", request_stall},
    {"on-ended-thread", run_on_ended_thread},
    {"count-waits", [] { own_function<void(uint32_t)>("gpufuzz_count_waits")(number()); }},
    {"end-stalls", [] { std::cout << own_function<uint64_t()>("gpufuzz_end_stalls")() << "\n"; }},
    {"launches", [] { std::cout << own_function<uint64_t()>("gpufuzz_launches")() << "\n"; }},
    {"cap", [] { own_function<void(uint64_t, uint32_t)>("gpufuzz_memory")(number(), 0xabc); }},
    {"lend", [] { own_function<void(uint64_t, uint64_t)>("gpufuzz_lend")(address(), 4); }},
    {"take-back", [] {
       std::cout << own_function<uint32_t(uint64_t)>("gpufuzz_take_back")(address()) << "\n";
     }},
    {"nap", [] { nap(number()); }},
    {"await", [] { std::cout << "idle" << std::endl; std::cin.get(); }},
    {"find", [] { const auto name = word(); print_owner(look_up(name, int(number()))); }},
    {"find-next", [] { print_owner(dlsym(RTLD_NEXT, word().c_str())); }},
    {"find-anywhere", [] { print_owner(dlsym(RTLD_DEFAULT, word().c_str())); }},
    {"try", [] {
       try {
         run_statement();
       } catch (const std::runtime_error& error) {
         std::cout << error.what() << "\n";
       }
     }},
    {"or-crash", [] {
       try {
         run_statement();
       } catch (const std::runtime_error&) {
         std::raise(SIGBUS);
       }
     }},
    {"", [] {}}};
// clang-format on

void run_statement() { kStatements.at(word())(); }

}  // namespace
}  // namespace gpufuzz::cuda_script

int main(int count, char** arguments) {
  using namespace gpufuzz::cuda_script;
  try {
    route = count == 3 ? arguments[1] : throw std::runtime_error("usage: ROUTE SCRIPT");
    cu("cuInit", 0);
    start_context();
    std::istringstream script(arguments[2]);
    for (std::string statement; std::getline(script, statement, ';');) {
      words = std::istringstream(statement);
      run_statement();
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
