#pragma once

// All use of NVIDIA's Sanitizer API: it patches each module, and tells of each launch.

#include <vector>

#include "backends/preload/observer.h"
#include "backends/preload/races/cubin.h"

namespace gpufuzz::races {

/// A kernel that the driver is launching, or any node of a graph that it is launching.
struct Launched {
  preload::GraphNode node = nullptr;
  int type = preload::kKernelNode;

  std::string_view name;  ///< Of a kernel, as are the next two.
  TensorCopies tensor_copies;
  uint32_t ticket = 0;  ///< 0 if its accesses are not recorded.

  preload::Region source;
  preload::Region destination;  ///< Of a copy, a memset or an allocation.
};

class Recorder;

/// While this lives, the calling thread's kernels write their accesses to `recorder`, if that is
/// not null. The ids of their grids may span `grids` numbers.
struct LaunchWatch {
  LaunchWatch(Recorder* given, uint32_t span);
  LaunchWatch(const LaunchWatch&) = delete;
  LaunchWatch& operator=(const LaunchWatch&) = delete;
  ~LaunchWatch();

  /// 0 if there is none for that grid.
  uint32_t ticket_for(uint64_t grid);

  Recorder* recorder;
  uint32_t grids;
  uint32_t first_ticket = 0;
  uint64_t first_grid = 0;
  std::vector<Launched> launched;
};

/// Loads the library at `path`. `on_stray` gets the name of each kernel that is launched through a
/// call which the preloaded library does not wrap. Returns false once it has reported a failure.
bool attach_sanitizer(const preload::Services& services, const char* path,
                      void (*on_stray)(std::string_view));

}  // namespace gpufuzz::races
