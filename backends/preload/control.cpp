#include "backends/preload/control.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>

#include "program/error.h"
#include "program/names.h"
#include "program/text.h"

namespace gpufuzz::preload {
namespace {

/// A name under which any descendant can open the file, whichever descriptors it has closed.
std::string path_of(const Descriptor& file) {
  return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

}  // namespace

std::string Trace::text(uint64_t key) const {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

void Control::Unmap::operator()(Shared* shared) const { munmap(shared, bytes); }

Control::Control(uint64_t device_heap, uint64_t trace_capacity)
    : library_(companion_file("libgpufuzz-preload.so")),
      file_(make_memory_file()),
      shared_(nullptr, Unmap{sizeof(Shared) + kMaxStallRules * sizeof(StallRule) + trace_capacity}),
      trace_capacity_(trace_capacity) {
  // LD_PRELOAD has no way to quote its separators.
  if (library_.find_first_of(" :$") != std::string::npos) {
    library_file_ = Descriptor(open(library_.c_str(), O_RDONLY | O_CLOEXEC));
    library_ = path_of(library_file_);
  }
  const size_t bytes = shared_.get_deleter().bytes;
  void* memory = ftruncate(file_.get(), static_cast<off_t>(bytes)) == 0
                     ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    throw EnvironmentError(std::string("cannot create shared memory: ") + std::strerror(errno));
  }
  shared_.reset(new (memory) Shared{.size = sizeof(Shared)});
  shared_->settings.device_heap = device_heap;
  shared_->settings.trace_capacity = trace_capacity;
}

std::map<std::string, std::string> Control::environment(const Environment& added) const {
  // Ours comes last: a sanitizer's runtime insists on being first, and other wrappers of the
  // driver reach ours as their next.
  const std::string others = variable_in(added, "LD_PRELOAD");
  Environment all = added;
  all["LD_PRELOAD"] = others.empty() ? library_ : others + ":" + library_;
  all[kControlVariable] = path_of(file_);
  return all;
}

void Control::begin_run(const RunPlan& plan) {
  if (plan.stall_rules.size() > kMaxStallRules) {
    throw InputError(fmt::format("a run takes at most {} stalls", kMaxStallRules));
  }
  Shared& shared = *shared_;
  shared.close_dead_accounts();
  std::memset(shared.trace(), 0, std::min(shared[Counter::kTraceBytes].load(), trace_capacity_));
  for (auto& counter : shared.counters) {
    counter = 0;
  }
  shared[Counter::kPeakBytes] = shared.live_bytes.load();
  shared.settings = {.device_heap = shared.settings.device_heap,
                     .cap = plan.cap,
                     .fail_allocation = plan.fail_allocation,
                     .end_stalls_when_blocked = plan.end_stalls_when_blocked,
                     .poison = plan.poison,
                     .poison_rule = plan.poison_rule,
                     .describe_actions = plan.describe_actions,
                     .trace_memory = plan.trace_memory,
                     .watch_host = plan.watch_host,
                     .count_pinned_copies = plan.count_pinned_copies,
                     .trace_capacity = trace_capacity_,
                     .stall_rule_count = plan.stall_rules.size()};
  StallRule* end = std::ranges::copy(plan.stall_rules, shared.stall_rules()).out;
  std::ranges::stable_sort(shared.stall_rules(), end, {}, &StallRule::launch);
  ++shared.run;
}

bool Control::await_checker(Clock::time_point deadline) const {
  while (shared_->unchecked > 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return shared_->unchecked <= 0;
}

RunCounts Control::end_run() {
  Shared& shared = *shared_;
  return {.launches = shared[Counter::kLaunches],
          .stalls = shared[Counter::kStalls],
          .poisoned = shared[Counter::kPoisoned],
          .capped = shared[Counter::kCapped],
          .failed_allocations = shared[Counter::kFailedAllocations],
          .live_bytes = shared.live_bytes,
          .peak_bytes = shared[Counter::kPeakBytes],
          .allocations = shared[Counter::kAllocations],
          .driver_refusals = shared[Counter::kDriverRefusals],
          .fresh_blocks = shared[Counter::kFreshBlocks],
          .heaps_shrunk = shared[Counter::kHeapsShrunk],
          .streams_used = shared[Counter::kStreamsUsed],
          .processes = shared[Counter::kProcesses],
          .checked_kernels = shared[Counter::kCheckedKernels],
          .checked_copies = shared[Counter::kCheckedCopies],
          .timings = shared[Counter::kTimings],
          .pinned_copies = shared[Counter::kPinnedCopies]};
}

Trace Control::trace() const {
  const uint64_t wanted = (*shared_)[Counter::kTraceBytes];
  std::string_view rest(shared_->trace(), std::min(wanted, trace_capacity_));
  Trace trace{.complete = wanted <= trace_capacity_};
  // The program under test can write anywhere, so no length is taken on trust.
  while (rest.size() >= sizeof(Record)) {
    Record record;
    std::memcpy(&record, rest.data(), sizeof record);
    rest.remove_prefix(sizeof record);
    if (record.kind == RecordKind::kNone) {
      trace.complete = false;
      break;
    }
    if (record.kind == RecordKind::kText) {
      trace.texts[record.name] = rest.substr(0, record.bytes);
      rest.remove_prefix(std::min((record.bytes + 7) / 8 * 8, rest.size()));
    } else {
      trace.records.push_back(record);
    }
  }
  return trace;
}

std::string Control::warning() const {
  const auto& text = shared_->unwrapped;
  const auto words = split({text.data(), strnlen(text.data(), text.size())}, ' ');
  std::set<std::string> names(words.begin(), words.end());
  names.erase("");
  return names.empty() ? ""
                       : "the driver has functions that are newer than gpufuzz, and whatever goes "
                         "through them gets no stress: " +
                             join(names);
}

void Control::forget_failure() {
  shared_->failure[0] = 0;
  shared_->failed = false;
}

std::string Control::failure() const {
  const auto& text = shared_->failure;
  const std::string failure(text.data(), strnlen(text.data(), text.size()));
  return !failure.starts_with(kCannotAttach)
             ? failure
             : failure +
                   "; it cannot work beside a profiler, a debugger or compute-sanitizer, "
                   "or in a sandbox such as gVisor, and its major version must be the driver's";
}

}  // namespace gpufuzz::preload
