#pragma once

// The host's side of device/layout.h, for one context.

#include <atomic>
#include <mutex>
#include <span>

#include "backends/preload/races/device/layout.h"
#include "backends/preload/races/sanitizer.h"
#include "backends/races/task.h"

namespace gpufuzz::races {

/// A launch whose accesses the device writes down.
struct Recording {
  uint32_t ticket = 0;
  TaskPointer task;
  TensorCopies tensor_copies;
  uint32_t remarks = 0;
};

class Recorder {
 public:
  /// Null once it has reported a failure.
  static std::unique_ptr<Recorder> create(const preload::Services& services,
                                          preload::Context context);

  int device() const { return device_; }

  /// The first of that many in a row.
  uint32_t take_tickets(uint32_t count);
  /// What the patches of the launch with that ticket are given. A node of a graph has to name its
  /// grid.
  const void* data_for(uint32_t ticket, std::optional<uint64_t> grid) const;

  /// Queues the harvest of launches that have just been queued on `stream`. Their tickets were
  /// taken together, and the first has the lowest.
  void harvest(preload::Stream stream, std::span<const Recording> recordings);

  /// Fills in footprints, and returns the recordings that are now whole. With `give_up`, it returns
  /// the others too. One thread alone may call this.
  std::vector<Recording> collect(bool give_up);

 private:
  struct Unmap {
    void operator()(device::Ring* ring) const;
  };
  struct Open {
    Recording recording;
    uint32_t tickets = 0;  ///< Of the harvest that starts here.
  };

  Recorder(const preload::Services& services, preload::Context context)
      : services_(services), context_(context) {}

  preload::Result equip();
  preload::Result launch_harvest(preload::Stream stream, uint32_t first_ticket, uint32_t tickets,
                                 bool has_boxes);
  device::Record take_record();
  Bitmap take_bitmap(const device::Record& header);
  void close(uint32_t first_ticket, uint32_t remarks, std::vector<Recording>& whole);

  const preload::Services& services_;
  preload::Context context_;
  int device_ = 0;
  preload::Function box_kernel_ = nullptr;
  preload::Function harvest_kernel_ = nullptr;
  preload::Address table_ = 0;
  preload::Address ring_on_device_ = 0;
  std::unique_ptr<device::Ring, Unmap> ring_;
  std::atomic<uint32_t> next_ticket_{1};

  /// What other threads hand to the one that collects.
  std::mutex mutex_;
  std::vector<Open> arrivals_;
  std::vector<uint32_t> failed_harvests_;

  std::unordered_map<uint32_t, Open> open_;
  uint64_t records_read_ = 0;
};

}  // namespace gpufuzz::races
