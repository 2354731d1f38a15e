#include "backends/preload/races/recorder.h"

#include <sys/mman.h>

#include <cstring>

#include "backends/preload/races/device_images.h"

namespace gpufuzz::races {
namespace {

using preload::kSuccess;

Use use_of(device::Key key) {
  switch (key.use()) {
    case device::Use::Write:
      return Use::Write;
    case device::Use::Atomic:
      return Use::Atomic;
    case device::Use::Read:
      break;
  }
  return Use::Read;
}

bool has_arrived(device::Record& record) {
  return std::atomic_ref(record.kind).load(std::memory_order_acquire) !=
             device::Record::Kind::None &&
         std::atomic_ref(record.key).load(std::memory_order_acquire) != 0;
}

}  // namespace

void Recorder::Unmap::operator()(device::Ring* ring) const { munmap(ring, sizeof *ring); }

std::unique_ptr<Recorder> Recorder::create(const preload::Services& services,
                                           preload::Context context) {
  std::unique_ptr<Recorder> recorder(new Recorder(services, context));
  const auto equip = [&] { return recorder->equip(); };
  if (const preload::Result result = services.in_context(context, preload::Call(equip));
      result != kSuccess) {
    services.report_failure("the race checker cannot set up its memory and its kernel", result);
    return nullptr;
  }
  return recorder;
}

preload::Result Recorder::equip() {
  // The ring is ours and only registered, so that reading it is safe after the context has gone.
  void* memory = mmap(nullptr, sizeof(device::Ring), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return preload::kOutOfMemory;
  }
  ring_.reset(static_cast<device::Ring*>(memory));
  const preload::Driver& driver = *services_.driver;
  preload::Module module = nullptr;
  preload::Stream stream = nullptr;
  preload::Result result = kSuccess;
  const auto fails = [&](preload::Result step) { return (result = step) != kSuccess; };
  if (fails(driver.context_device(&device_)) ||
      fails(driver.register_host(memory, sizeof(device::Ring), preload::kRegisterMapped)) ||
      fails(driver.device_address(&ring_on_device_, memory, 0)) ||
      fails(driver.load_module(&module, gpufuzz_harvest_image)) ||
      fails(driver.module_function(&harvest_kernel_, module, device::kHarvestKernelName)) ||
      fails(driver.module_function(&box_kernel_, module, device::kBoxKernelName)) ||
      fails(driver.allocate(&table_, sizeof(device::Table) + device::kTableAlignment)) ||
      fails(driver.create_stream(&stream, preload::kNonBlocking))) {
    return result;
  }
  table_ = (table_ / device::kTableAlignment + 1) * device::kTableAlignment;
  // One harvest now makes a lazy driver load the kernels, which later would wait for any stall.
  if (fails(driver.fill_words(table_, 0, sizeof(device::Table) / 4, stream)) ||
      fails(launch_harvest(stream, take_tickets(1), 1, true)) ||
      fails(driver.wait_for_stream(stream))) {
    return result;
  }
  return driver.destroy_stream(stream);
}

uint32_t Recorder::take_tickets(uint32_t count) {
  uint32_t next = next_ticket_;
  uint32_t first = 0;
  do {
    first = next + count <= device::kTickets ? next : 1;
  } while (!next_ticket_.compare_exchange_weak(next, first + count));
  return first;
}

const void* Recorder::data_for(uint32_t ticket, std::optional<uint64_t> grid) const {
  const uint64_t offset = grid ? device::kAddGridId + (ticket - *grid) % device::kTickets : ticket;
  return reinterpret_cast<const void*>(table_ + offset);
}

preload::Result Recorder::launch_harvest(preload::Stream stream, uint32_t first_ticket,
                                         uint32_t tickets, bool has_boxes) {
  void* parameters[] = {&table_, &ring_on_device_, &first_ticket, &tickets};
  const auto launch = [&](preload::Function kernel, uint32_t blocks) {
    return services_.driver->launch(kernel, blocks, 1, 1, device::kHarvestThreads, 1, 1, 0, stream,
                                    parameters, nullptr);
  };
  const preload::Result result = has_boxes ? launch(box_kernel_, device::kBoxBlocks) : kSuccess;
  return result == kSuccess ? launch(harvest_kernel_, device::kHarvestBlocks) : result;
}

void Recorder::harvest(preload::Stream stream, std::span<const Recording> recordings) {
  const uint32_t first = recordings.front().ticket;
  const uint32_t count = std::ranges::max(recordings, {}, &Recording::ticket).ticket - first + 1;
  {
    const std::lock_guard lock(mutex_);
    for (const Recording& recording : recordings) {
      arrivals_.push_back({recording, count});
    }
  }
  const bool has_boxes =
      std::ranges::any_of(recordings, [](const Recording& it) { return it.tensor_copies.loads; });
  const auto launch = [&] { return launch_harvest(stream, first, count, has_boxes); };
  if (const preload::Result result = services_.in_context(context_, preload::Call(launch));
      result != kSuccess) {
    services_.report_failure("the race checker's kernel did not start", result);
    const std::lock_guard lock(mutex_);
    failed_harvests_.push_back(first);
  }
}

device::Record Recorder::take_record() {
  device::Record& place = ring_->records[records_read_++ % device::kRingRecords];
  device::Record record;
  std::memcpy(&record, &place, sizeof record);
  std::memset(&place, 0, sizeof place);
  return record;
}

Bitmap Recorder::take_bitmap(const device::Record& header) {
  const device::Key key{header.key};
  Bitmap bitmap{key.address() + (uint64_t{header.first} * 128 << key.size_log()), key.size_log()};
  bitmap.words.resize((header.last - header.first + 1) * size_t{2});
  for (size_t word = 0; word < bitmap.words.size(); word += 2) {
    const device::Record bits = take_record();
    std::memcpy(&bitmap.words[word], &bits, sizeof bits);
  }
  return bitmap;
}

void Recorder::close(uint32_t first_ticket, uint32_t remarks, std::vector<Recording>& whole) {
  const auto first = open_.find(first_ticket);
  const uint32_t end = first_ticket + (first != open_.end() ? first->second.tickets : 0);
  for (uint32_t ticket = first_ticket; ticket < end; ++ticket) {
    if (auto entry = open_.extract(ticket)) {
      whole.emplace_back(std::move(entry.mapped().recording)).remarks |= remarks;
    }
  }
}

std::vector<Recording> Recorder::collect(bool give_up) {
  using Kind = device::Record::Kind;
  std::vector<Recording> whole;
  // A harvest is queued after its recordings have arrived, so this is needed only on a miss.
  const auto take_arrivals = [&] {
    const std::lock_guard lock(mutex_);
    for (Open& arrival : std::exchange(arrivals_, {})) {
      open_[arrival.recording.ticket] = std::move(arrival);
    }
    for (const uint32_t ticket : std::exchange(failed_harvests_, {})) {
      close(ticket, device::kLostAccesses, whole);
    }
  };
  take_arrivals();
  while (has_arrived(ring_->records[records_read_ % device::kRingRecords])) {
    const device::Record record = take_record();
    const device::Key key{record.key};
    Bitmap bitmap = record.kind == Kind::Bitmap ? take_bitmap(record) : Bitmap();
    std::atomic_ref(ring_->tail).store(records_read_, std::memory_order_release);
    if (!open_.contains(key.ticket())) {
      take_arrivals();
    }
    const auto found = open_.find(key.ticket());
    if (found == open_.end()) {
      continue;
    }
    Recording& recording = found->second.recording;
    if (record.kind == Kind::Run) {
      recording.task->footprint.add({key.address() + (uint64_t{record.first} << key.size_log()),
                                     key.address() + ((record.last + 1ULL) << key.size_log())},
                                    use_of(key));
    } else if (record.kind == Kind::Bitmap) {
      recording.task->footprint.add_bitmap(std::move(bitmap), use_of(key));
    } else if (record.kind == Kind::Remarks) {
      recording.remarks |= record.first;
    } else {
      close(key.ticket(), 0, whole);
    }
  }
  if (give_up) {
    for (auto& entry : std::exchange(open_, {})) {
      whole.emplace_back(std::move(entry.second.recording)).remarks |= device::kLostAccesses;
    }
  }
  return whole;
}

}  // namespace gpufuzz::races
