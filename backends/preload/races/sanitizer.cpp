#include "backends/preload/races/sanitizer.h"

#include <dlfcn.h>
#include <sanitizer.h>

#include <mutex>
#include <set>
#include <unordered_map>

#include "backends/preload/races/device_images.h"
#include "backends/preload/races/recorder.h"

namespace gpufuzz::races {
namespace {

struct Patch {
  int instruction;  ///< A Sanitizer_InstructionId. Older headers lack some, so these are numbers.
  const char* function;
  bool required;
};

constexpr std::array kPatches{
    Patch{SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "gpufuzz_access", true},
    Patch{SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "gpufuzz_async_copy", true},
    Patch{30, "gpufuzz_bulk_load", false},
    Patch{35, "gpufuzz_bulk_store", false},
    Patch{37, "gpufuzz_bulk_reduction", false},
    Patch{43, "gpufuzz_tensor_load", false},
};

#define GPUFUZZ_SANITIZER_CALLS(X)             \
  X(subscribe, sanitizerSubscribe)             \
  X(enable, sanitizerEnableCallback)           \
  X(add_patches, sanitizerAddPatches)          \
  X(choose_patch, sanitizerPatchInstructions)  \
  X(patch_module, sanitizerPatchModule)        \
  X(hand_over, sanitizerSetLaunchCallbackData) \
  X(result_text, sanitizerGetResultString)

struct Module {
  bool is_patched = false;
  CubinFacts facts;
};

thread_local LaunchWatch* current_watch = nullptr;

class Subscriber {
 public:
  Subscriber(const preload::Services& services, void (*on_stray)(std::string_view))
      : services_(services), on_stray_(on_stray) {}

  bool attach(const char* path) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      return (function = reinterpret_cast<Function*>(dlsym(library, name))) != nullptr;
    };
#define GPUFUZZ_FIND(member, name) &&find(member##_, #name)
    if (!(library != nullptr GPUFUZZ_SANITIZER_CALLS(GPUFUZZ_FIND))) {
      services_.report_trouble("NVIDIA's Sanitizer library did not load", dlerror());
      return false;
    }
    Sanitizer_SubscriberHandle handle = nullptr;
    SanitizerResult result = subscribe_(&handle, on_callback, this);
    for (const auto& [domain, id] : std::initializer_list<std::pair<Sanitizer_CallbackDomain, int>>{
             {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED},
             {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING},
             {SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_FINISHED},
             {SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN},
             {SANITIZER_CB_DOMAIN_GRAPHS, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN}}) {
      result = result == SANITIZER_SUCCESS ? enable_(1, handle, domain, id) : result;
    }
    return is_attached(result);
  }

 private:
  bool is_attached(SanitizerResult result) const {
    if (result != SANITIZER_SUCCESS) {
      const char* text = "an unknown error";
      result_text_(result, &text);
      services_.report_trouble(preload::kCannotAttach, text);
    }
    return result == SANITIZER_SUCCESS;
  }

  static void on_callback(void* self, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id,
                          const void* data) {
    // Adding the patches loads a module too, and the API breaks if that one is patched.
    static thread_local bool is_inside = false;
    if (!std::exchange(is_inside, true)) {
      static_cast<Subscriber*>(self)->dispatch(domain, id, data);
      is_inside = false;
    }
  }

  void dispatch(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
    if (domain == SANITIZER_CB_DOMAIN_LAUNCH) {
      follow_kernel(*static_cast<const Sanitizer_LaunchData*>(data), nullptr);
    } else if (domain == SANITIZER_CB_DOMAIN_GRAPHS) {
      follow_node(*static_cast<const Sanitizer_GraphNodeLaunchData*>(data));
    } else if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) {
      patch(*static_cast<const Sanitizer_ResourceModuleData*>(data));
    } else if (id == SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
      const std::lock_guard lock(modules_mutex_);
      modules_.erase(static_cast<const Sanitizer_ResourceModuleData*>(data)->module);
    } else {
      const std::lock_guard lock(contexts_mutex_);
      patched_contexts_.erase(static_cast<const Sanitizer_ResourceContextData*>(data)->context);
    }
  }

  bool has_patches(CUcontext context) {
    const std::lock_guard lock(contexts_mutex_);
    return !patched_contexts_.insert(context).second ||
           is_attached(add_patches_(gpufuzz_patches_image, context));
  }

  void patch(const Sanitizer_ResourceModuleData& loaded) {
    Module module{.facts = inspect_cubin({loaded.pCubin, loaded.cubinSize})};
    if (!module.facts.is_ours && has_patches(loaded.context)) {
      module.is_patched = true;
      for (const Patch& it : kPatches) {
        const SanitizerResult result = choose_patch_(
            static_cast<Sanitizer_InstructionId>(it.instruction), loaded.module, it.function);
        module.is_patched &= result == SANITIZER_SUCCESS || !it.required;
      }
      module.is_patched &= patch_module_(loaded.module) == SANITIZER_SUCCESS;
    }
    const std::lock_guard lock(modules_mutex_);
    modules_[loaded.module] = std::move(module);
  }

  void follow_kernel(const Sanitizer_LaunchData& launch, preload::GraphNode node) {
    Launched kernel{.node = node,
                    .name = launch.functionName != nullptr ? launch.functionName : ""};
    bool is_patched = false;
    {
      const std::lock_guard lock(modules_mutex_);
      if (const auto found = modules_.find(launch.module); found != modules_.end()) {
        const Module& module = found->second;
        if (module.facts.is_ours) {
          return;
        }
        is_patched = module.is_patched;
        const auto& copies = module.facts.tensor_copies;
        if (const auto own = copies.find(kernel.name); own != copies.end()) {
          kernel.tensor_copies = own->second;
        }
      }
    }
    Recorder* recorder = current_watch != nullptr ? current_watch->recorder : nullptr;
    // A graph can have nodes on other devices, which cannot reach the recorder's memory.
    if (is_patched && recorder != nullptr && recorder->device() == launch.device) {
      kernel.ticket = current_watch->ticket_for(launch.gridId);
    }
    const auto grid = node != nullptr ? std::optional(launch.gridId) : std::nullopt;
    const void* data = kernel.ticket != 0 ? recorder->data_for(kernel.ticket, grid) : nullptr;
    if (is_patched) {
      hand_over_(launch.hLaunch, launch.function, launch.hStream, data);
    }
    if (current_watch != nullptr) {
      current_watch->launched.push_back(kernel);
    } else {
      on_stray_(kernel.name);
    }
  }

  void follow_node(const Sanitizer_GraphNodeLaunchData& data) {
    Launched node{reinterpret_cast<preload::GraphNode>(data.node), data.nodeType};
    if (data.isGraphUpload != 0) {
      return;
    }
    if (node.type == preload::kKernelNode) {
      return follow_kernel(data.launchData, node.node);
    }
    if (node.type == preload::kCopyNode) {
      const Sanitizer_MemcpyData& copy = data.memcpyData;
      // The distance between slices is not given, so of a 3-D copy only the first is seen.
      const bool is_pitched = copy.height > 1 || copy.depth > 1;
      const uint64_t width = is_pitched ? copy.width : copy.size;
      const uint64_t rows = std::max<uint64_t>(copy.height, 1);
      node.source = {copy.srcAddress, width, rows, copy.srcPitch};
      node.destination = {copy.dstAddress, width, rows, copy.dstPitch};
    } else if (node.type == preload::kMemsetNode) {
      const Sanitizer_MemsetData& set = data.memsetData;
      node.destination = {set.address, set.width, std::max<uint64_t>(set.height, 1), set.pitch};
    } else if (node.type == preload::kAllocationNode) {
      node.destination = {data.memAllocData.address, data.memAllocData.size};
    }
    if (current_watch != nullptr) {
      current_watch->launched.push_back(node);
    }
  }

  const preload::Services& services_;
  void (*on_stray_)(std::string_view);
#define GPUFUZZ_DECLARE(member, name) decltype(&(name)) member##_ = nullptr;
  GPUFUZZ_SANITIZER_CALLS(GPUFUZZ_DECLARE)
  std::mutex contexts_mutex_;
  std::set<CUcontext> patched_contexts_;
  std::mutex modules_mutex_;
  std::unordered_map<CUmodule, Module> modules_;
};

}  // namespace

LaunchWatch::LaunchWatch(Recorder* given, uint32_t span) : recorder(given), grids(span) {
  current_watch = this;
}

LaunchWatch::~LaunchWatch() { current_watch = nullptr; }

uint32_t LaunchWatch::ticket_for(uint64_t grid) {
  if (first_ticket == 0 && grids != 0) {
    first_ticket = recorder->take_tickets(grids);
    first_grid = grid;
  }
  return grid - first_grid < grids ? first_ticket + static_cast<uint32_t>(grid - first_grid) : 0;
}

bool attach_sanitizer(const preload::Services& services, const char* path,
                      void (*on_stray)(std::string_view)) {
  // The driver calls it until the very end of the process.
  static auto* const subscriber = new Subscriber(services, on_stray);
  return subscriber->attach(path);
}

}  // namespace gpufuzz::races
