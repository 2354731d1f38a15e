#pragma once

// What a copy or a memset touches, and what its return tells the host.

#include "backends/preload/observer.h"
#include "backends/races/footprint.h"

namespace gpufuzz::races {

/// What has finished when the call returns.
enum class Finished : uint8_t { Nothing, EarlierWork, Itself };

struct Transfer {
  Act act = Act::Copy;
  Finished finished = Finished::Nothing;
  preload::Place source = preload::Place::kDevice;
  preload::Place destination = preload::Place::kDevice;
};

/// Follows "API synchronization behavior" in the CUDA Driver API's manual.
Transfer classify(const preload::Work& work, const preload::Services& services);

void add_region(Footprint& footprint, const preload::Region& region, Use use);

/// Pageable memory is left out: the driver is done with it when the call returns, and its addresses
/// are reused unseen.
Footprint footprint_of(const preload::Work& work, const Transfer& transfer,
                       const preload::Services& services);

}  // namespace gpufuzz::races
