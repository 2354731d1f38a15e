#pragma once

#include <utility>

#include "backends/races/footprint.h"
#include "backends/races/order.h"

namespace gpufuzz::races {

/// A place in the program. Naming native frames is slow, so they stay addresses until a race is
/// reported.
struct Site {
  uint64_t key = 0;  ///< The same for equal stacks.
  std::string python_stack;
  std::vector<void*> frames;
};

/// Something that the program asked for, as a report will describe it.
struct Request {
  Act act = Act::Kernel;
  std::string_view name;  ///< The checker keeps a copy.
  std::shared_ptr<const Site> site;
  int64_t stream = kNoStream;
  int64_t launch = -1;
  int64_t awaited_stream = kNoStream;
  bool in_graph = false;
  uint64_t nanoseconds = 0;
  uint64_t sequence = 0;  ///< The checker sets this.
};

/// A piece of work, or an access by the host.
struct Task {
  Request request;
  Moment moment;
  Footprint footprint;
  Range fresh;              ///< Memory that it allocates, and whose past no longer matters.
  bool is_complete = true;  ///< False while its footprint is still to come.
};

using TaskPointer = std::shared_ptr<Task>;

}  // namespace gpufuzz::races
