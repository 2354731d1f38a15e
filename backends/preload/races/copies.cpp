#include "backends/preload/races/copies.h"

namespace gpufuzz::races {

using preload::Place;

Transfer classify(const preload::Work& work, const preload::Services& services) {
  Transfer it{.source = services.place_of(work.source.address),
              .destination = services.place_of(work.destination.address)};
  const bool from_host = it.source != Place::kDevice;
  const bool to_host = it.destination != Place::kDevice;
  if (work.is_memset) {
    it.act = Act::Memset;
    it.finished = work.synchronous && to_host ? Finished::Itself : Finished::Nothing;
  } else if (from_host && to_host) {
    it.finished = Finished::Itself;
  } else if (to_host) {
    it.act = Act::Download;
    // The manual says only that a copy into pageable memory "might" wait. Every driver does, and
    // every runtime relies on it.
    const bool waits = work.synchronous || it.destination == Place::kPageable;
    it.finished = waits ? Finished::Itself : Finished::Nothing;
  } else if (from_host) {
    it.act = Act::Upload;
    if (work.synchronous) {
      // From pageable memory, the call returns once the data is staged, before it has landed. A
      // small copy is on its way by then, and NVIDIA's own libraries take it to have arrived.
      const bool has_landed =
          it.source == Place::kPinned || work.source.bytes() <= preload::kLargestInlineUpload;
      it.finished = has_landed ? Finished::Itself : Finished::EarlierWork;
    }
  }
  return it;
}

void add_region(Footprint& footprint, const preload::Region& region, Use use) {
  const bool is_dense = region.rows == 1 || region.pitch == region.width;
  const size_t rows = is_dense ? 1 : region.rows;
  const size_t width = is_dense ? region.width * region.rows : region.width;
  for (size_t slice = 0; region.address != 0 && slice < region.slices; ++slice) {
    for (size_t row = 0; row < rows; ++row) {
      const uint64_t start = region.address + slice * region.slice_pitch + row * region.pitch;
      footprint.add({start, start + width}, use);
    }
  }
}

Footprint footprint_of(const preload::Work& work, const Transfer& transfer,
                       const preload::Services& services) {
  Footprint footprint;
  const auto add = [&](const preload::Region& region, Place place, Use use) {
    if (place != Place::kPageable) {
      add_region(footprint, region, use);
    }
  };
  add(work.source, transfer.source, Use::Read);
  add(work.destination, transfer.destination, Use::Write);
  const preload::Batch& batch = work.batch;
  for (size_t i = 0; i < batch.count; ++i) {
    add({batch.sources[i], batch.bytes[i]}, services.place_of(batch.sources[i]), Use::Read);
    add({batch.destinations[i], batch.bytes[i]}, services.place_of(batch.destinations[i]),
        Use::Write);
  }
  return footprint;
}

}  // namespace gpufuzz::races
