#pragma once

// The memory that the harness shares with every process under the preloaded library.

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

namespace gpufuzz::preload {

/// Names the file that holds a Shared, followed by the trace.
constexpr const char* kControlVariable = "GPUFUZZ_CONTROL";

/// Name the race checker and NVIDIA's Sanitizer library, for a process that is to load them.
constexpr const char* kCheckerVariable = "GPUFUZZ_CHECKER";
constexpr const char* kSanitizerVariable = "GPUFUZZ_SANITIZER";

/// How the failure begins if that library loads and does not work.
constexpr const char* kCannotAttach = "NVIDIA's Sanitizer library cannot attach to the process";

/// Matches every process, stream or launch.
constexpr uint64_t kAny = UINT64_MAX;

/// A quarter of the shortest display watchdog, which is two seconds.
constexpr uint32_t kLongestStallMicroseconds = 500'000;

constexpr size_t kMaxStallRules = 1 << 16;

/// Repeated, the first is a NaN as f32 and as f64, and the second is large and finite as both.
constexpr uint32_t kNanMarker = 0x7ffa5a5a;
constexpr uint32_t kFiniteMarker = 0x5a5a5a5a;

/// Says which launches to hold. With a `launch`, it holds that one. With a `percent`, it holds that
/// share of them. With neither, it keeps the stream late: it holds every launch that is not yet
/// behind a hold, and every first one after an event that others can wait for.
struct StallRule {
  uint32_t microseconds = 0;
  bool until_blocked = true;  ///< Ends once the thread that queued it waits for work behind it.
  uint64_t process = kAny;    ///< From 0, in order of first use of the driver.
  uint64_t stream = kAny;     ///< 0 is the default stream; others count from 1 in order of use.
  uint64_t launch = kAny;     ///< From 0, on that stream.
  uint32_t percent = 0;
  uint64_t seed = 0;

  bool operator==(const StallRule&) const = default;
};

/// Says which fresh blocks, device and pinned ones counted together from 1, get which marker.
struct PoisonRule {
  uint32_t marker = 0;  ///< 0 alternates the two.
  uint64_t first = 1;
  uint64_t last = kAny;

  bool operator==(const PoisonRule&) const = default;
};

/// What the harness asks for. It writes this only while the processes are idle.
struct Settings {
  uint64_t device_heap = 0;
  uint64_t cap = 0;
  uint64_t fail_allocation = 0;
  bool end_stalls_when_blocked = true;
  bool poison = false;
  PoisonRule poison_rule;
  bool describe_actions = false;  ///< Traces stacks, and the launches behind each hold.
  bool trace_memory = false;
  bool watch_host = true;  ///< The race checker sees the host's accesses to pinned memory too.
  bool count_pinned_copies = false;  ///< That costs each copy two calls of the driver.
  uint64_t trace_capacity = 0;
  uint64_t stall_rule_count = 0;
};

enum class Counter : uint8_t {
  kLaunches,
  kStalls,
  kPoisoned,
  kCapped,
  kFailedAllocations,
  kDriverRefusals,
  kAllocations,
  kFreshBlocks,
  kHeapsShrunk,
  kProcesses,
  kStreamsUsed,  ///< A bit for each of the first 64 stream numbers.
  kPeakBytes,
  kTraceBytes,
  kCheckedKernels,  ///< By the race checker, with those of graphs.
  kCheckedCopies,   ///< Memsets count too.
  kTimings,         ///< How often the program asked for the time between two events.
  kPinnedCopies,    ///< The asynchronous ones, if the settings ask for that.
  kCount
};

enum class RecordKind : uint32_t {
  kNone,       ///< Reserved by a process that died before it wrote the record.
  kText,       ///< `bytes` of text follow, padded to 8; other records refer to it by `name`.
  kHold,       ///< Launch `index` of `stream` was held for `amount` microseconds.
  kBehind,     ///< Launch `index` of `stream` was queued behind that stream's hold.
  kPoison,     ///< Fresh block `index` got its marker.
  kAllocate,   ///< Allocation `index` succeeded, and `amount` bytes are now live.
  kFree,       ///< Allocation `index` ended, and `amount` bytes are now live.
  kFirstUse,   ///< `name` was the first to be given an address in allocation `index`.
  kRefuse,     ///< Allocation `index` failed while `amount` bytes were live.
  kRace,       ///< Text `name` is race `amount` of its process, as races::encode_race() writes it.
  kRaceAgain,  ///< The places of race `amount` raced again, with launch `index` of `stream` first.
  kUnseen,     ///< The race checker missed accesses of `index` launches of `name`: see Unseen.
};

/// The `amount` of a record of kind kUnseen.
enum class Unseen : uint8_t {
  kUnpatched,    ///< Or it was launched through a call that is not wrapped.
  kNoAccess,     ///< No patch saw it touch global memory.
  kTensorLoads,  ///< Those through a tensor map, as for the next.
  kTensorStores,
  kOverflow,    ///< It touched more than the checker can hold.
  kInnerOrder,  ///< A graph whose nodes were not checked against each other.
};

/// One entry of the trace.
struct Record {
  RecordKind kind = RecordKind::kNone;
  uint32_t process = 0;
  uint64_t nanoseconds = 0;
  uint64_t stream = 0;
  uint64_t index = 0;
  uint64_t bytes = 0;
  uint64_t amount = 0;
  uint64_t name = 0;          ///< The key of a text, or 0; so are the next two.
  uint64_t native_stack = 0;  ///< A line a frame: file, offset and symbol, between tabs.
  uint64_t python_stack = 0;  ///< As Python's fault handler prints it.
};

/// The device memory of one process, so that it can be written off when the process is gone.
struct Account {
  std::atomic<int> process_id;
  std::atomic<uint64_t> bytes;
};

struct Shared {
  /// Tells a library from another build, which must keep out.
  uint64_t size = 0;
  /// Changes with every run.
  std::atomic<uint64_t> run;
  Settings settings;
  std::array<std::atomic<uint64_t>, static_cast<size_t>(Counter::kCount)> counters;
  std::atomic<uint64_t> live_bytes;
  /// The tasks that the race checker has taken on and not yet judged.
  std::atomic<int64_t> unchecked;
  std::array<Account, 256> accounts;
  std::atomic<bool> failed;
  /// The race checker was asked for and could not start, for the reason in `failure`.
  std::atomic<bool> checker_missing;
  std::array<char, 512> failure;
  /// Functions that are too new to be wrapped, each between blanks, as far as there is room.
  std::array<char, 1024> unwrapped;

  std::atomic<uint64_t>& operator[](Counter counter) {
    return counters[static_cast<size_t>(counter)];
  }

  /// `settings.stall_rule_count` of them follow this struct, ordered by launch.
  StallRule* stall_rules() { return reinterpret_cast<StallRule*>(this + 1); }

  /// `settings.trace_capacity` bytes follow the room for rules.
  char* trace() { return reinterpret_cast<char*>(stall_rules() + kMaxStallRules); }

  void close(Account& account) {
    live_bytes -= account.bytes.exchange(0);
    account.process_id = 0;
  }

  /// The driver frees a process's memory when it ends, without any call that could be seen.
  void close_dead_accounts() {
    for (Account& account : accounts) {
      int id = account.process_id;
      if (id > 0 && kill(id, 0) != 0 && errno == ESRCH &&
          account.process_id.compare_exchange_strong(id, -1)) {
        close(account);
      }
    }
  }
};

}  // namespace gpufuzz::preload
