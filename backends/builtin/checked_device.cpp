#include "backends/builtin/checked_device.h"

namespace gpufuzz::builtin {
namespace {

using races::Act;
using races::Use;

constexpr races::Id kHostThread = 1;
constexpr races::Id kContext = 1;
/// Stands for all work, and is no event of a stream.
constexpr races::Id kEverything = UINT64_MAX;
/// The first is the one that is judged.
constexpr size_t kMostRaces = 8;

// clang-format off
constexpr auto kRoutineNames = spelled(
    "map", "compare", "select", "cast", "fill", "iota", "strided", "join", "gather",
    "fold_chunks", "scan_chunks", "fold_segments", "scan_segments", "scatter_add", "stencil",
    "matmul", "window", "update", "merge");
// clang-format on

races::StreamName stream_named(int stream) { return {static_cast<races::Id>(stream), kContext}; }

races::Id id_of(Event event) { return event.number * kStreamCount + event.stream; }

races::Range range_at(const void* start, uint64_t bytes) {
  return {reinterpret_cast<uint64_t>(start), reinterpret_cast<uint64_t>(start) + bytes};
}

}  // namespace

void CheckedDevice::describe(Capabilities& declared) const {
  inner_->describe(declared);
  declared.checks_races = true;
}

std::shared_ptr<uint8_t> CheckedDevice::reserve(Space space, uint64_t bytes) {
  std::shared_ptr<uint8_t> memory = inner_->reserve(space, bytes);
  const races::Range fresh = range_at(memory.get(), bytes);
  reserved_.erase(reserved_.lower_bound(fresh.begin), reserved_.lower_bound(fresh.end));
  reserved_[fresh.begin] = {fresh.end, space};
  return memory;
}

bool CheckedDevice::is_on_device(const void* address) const {
  const auto after = reserved_.upper_bound(reinterpret_cast<uint64_t>(address));
  return after != reserved_.begin() && std::prev(after)->second.second == Space::Device &&
         reinterpret_cast<uint64_t>(address) < std::prev(after)->second.first;
}

races::Footprint& CheckedDevice::queue(int stream, Act act, std::string_view name) {
  const races::Request request{
      .act = act, .name = name, .stream = stream, .launch = run_.launches[stream]++};
  return run_.checker.queue(kHostThread, stream_named(stream), request)->footprint;
}

void CheckedDevice::check() {
  for (const races::TaskPointer& task : run_.checker.take_ready()) {
    for (const races::Conflict& conflict : run_.shadow.check(task)) {
      if (run_.found.size() < kMostRaces) {
        run_.found.push_back(run_.checker.describe(conflict, {}));
      }
    }
  }
}

void CheckedDevice::launch(int stream, const Kernel& kernel, const Extents& extents) {
  races::Footprint& footprint =
      queue(stream, Act::Kernel, kRoutineNames.at(static_cast<size_t>(kernel.routine)));
  footprint.add(range_at(kernel.out, extents.out), Use::Write);
  for (size_t i = 0; i < extents.in.size(); ++i) {
    footprint.add(range_at(kernel.in[i], extents.in[i]), Use::Read);
  }
  check();
  inner_->launch(stream, kernel, extents);
}

void CheckedDevice::copy(int stream, void* to, const void* from, uint64_t bytes) {
  races::Footprint& footprint = queue(stream, is_on_device(to) ? Act::Upload : Act::Download, "");
  footprint.add(range_at(to, bytes), Use::Write);
  footprint.add(range_at(from, bytes), Use::Read);
  check();
  inner_->copy(stream, to, from, bytes);
}

void CheckedDevice::set(int stream, void* to, uint8_t byte, uint64_t bytes) {
  queue(stream, Act::Memset, "").add(range_at(to, bytes), Use::Write);
  check();
  inner_->set(stream, to, byte, bytes);
}

void CheckedDevice::stage(void* to, const void* from, uint64_t bytes) {
  run_.checker.on_host(kHostThread, {Act::HostAccess})
      ->footprint.add(range_at(to, bytes), Use::Write);
  check();
  inner_->stage(to, from, bytes);
}

Event CheckedDevice::record(int stream) {
  const Event event = inner_->record(stream);
  run_.checker.record(kHostThread, stream_named(stream), id_of(event));
  return event;
}

void CheckedDevice::wait(int stream, Event event) {
  run_.checker.wait(kHostThread, stream_named(stream), id_of(event));
  run_.checker.note(
      {.act = Act::Wait, .name = "an event", .stream = stream, .awaited_stream = event.stream});
  inner_->wait(stream, event);
}

void CheckedDevice::see(Event event) {
  races::Order& order = run_.checker.order();
  if (races::Clock(order.seen_by_host()).join(order.event(id_of(event)))) {
    run_.checker.saw(kHostThread, id_of(event));
    run_.checker.note({.act = Act::HostWait, .name = "an event", .awaited_stream = event.stream});
  }
}

bool CheckedDevice::done(Event event) {
  const bool passed = inner_->done(event);
  if (passed) {
    see(event);
  }
  return passed;
}

void CheckedDevice::await(Event event) {
  inner_->await(event);
  see(event);
}

void CheckedDevice::finish() {
  inner_->finish();
  races::Order& order = run_.checker.order();
  order.event(kEverything) = order.tail(kContext);
  run_.checker.saw(kHostThread, kEverything);
  run_.checker.note({.act = Act::HostWait, .name = "the device"});
}

std::vector<races::Race> CheckedDevice::take_races() { return std::exchange(run_, {}).found; }

}  // namespace gpufuzz::builtin
