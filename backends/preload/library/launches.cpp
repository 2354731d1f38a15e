#include "backends/preload/library/launches.h"

#include <span>

#include "backends/preload/library/captures.h"
#include "backends/preload/library/loans.h"
#include "backends/preload/library/memory.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/table.h"
#include "backends/preload/library/trace.h"
#include "program/random.h"

namespace gpufuzz::preload {
namespace {

uint64_t process_launches = 0;
/// Microseconds by launch of the process, as asked for during `run_of_requests`.
constinit Table<uint64_t> requested_stalls;
uint64_t run_of_requests = 0;
bool default_stream_seen = false;
uint64_t other_streams = 0;

/// What was decided about one launch.
struct Decision {
  Context context = nullptr;
  uint64_t stream = 0;
  uint64_t launch = 0;
  bool behind_own_hold = false;
  Stall stall;
};

void forget_earlier_runs() {
  if (const uint64_t run = shared().run; run != run_of_requests) {
    run_of_requests = run;
    requested_stalls.clear();
  }
}

uint32_t within_watchdog(uint64_t microseconds) {
  return std::min<uint64_t>(microseconds, kLongestStallMicroseconds);
}

Stall take_requested_stall(uint64_t launch) {
  forget_earlier_runs();
  const uint64_t* microseconds = requested_stalls.find(launch);
  if (microseconds == nullptr) {
    return {};
  }
  const Stall stall{within_watchdog(*microseconds), shared().settings.end_stalls_when_blocked};
  requested_stalls.erase(launch);
  return stall;
}

bool applies(const StallRule& rule, const StreamState& state) {
  if ((rule.process != kAny && rule.process != process_number()) ||
      (rule.stream != kAny && rule.stream != state.number)) {
    return false;
  }
  if (rule.launch != kAny) {
    return true;
  }
  const bool wanted =
      rule.percent != 0
          ? Random(mix_seeds(mix_seeds(rule.seed, state.number), state.launches)).below(100) <
                rule.percent
          : state.published || (state.own & pending_holds()) == 0;
  return wanted && holds_are_affordable();
}

Stall stall_by_rule(const StreamState& state) {
  const std::span rules(shared().stall_rules(), shared().settings.stall_rule_count);
  for (const uint64_t launch : {state.launches, kAny}) {
    auto rule = std::ranges::lower_bound(rules, launch, {}, &StallRule::launch);
    for (; rule != rules.end() && rule->launch == launch; ++rule) {
      if (applies(*rule, state)) {
        return {within_watchdog(rule->microseconds), rule->until_blocked};
      }
    }
  }
  return {};
}

void number_stream(StreamState& state) {
  const bool is_default = key_of(state.handle) == kLegacyStream && !default_stream_seen;
  default_stream_seen |= is_default;
  state.number = is_default ? 0 : ++other_streams;
  if (state.number < 64) {
    shared()[Counter::kStreamsUsed] |= uint64_t{1} << state.number;
  }
}

Decision decide(Stream stream) {
  const Lock lock;
  StreamState& state = use_stream(stream);
  if (state.launches == 0) {
    number_stream(state);
  }
  Decision decision{state.context, state.number, state.launches};
  decision.behind_own_hold = any_hold() && (state.own & pending_holds()) != 0;
  if (!requested_stalls.empty()) {
    decision.stall = take_requested_stall(process_launches);
  }
  if (decision.stall.microseconds == 0 && shared().settings.stall_rule_count != 0) {
    decision.stall = stall_by_rule(state);
  }
  ++process_launches;
  ++state.launches;
  state.busy |= decision.stall.microseconds == 0;  // Held work comes after its hold.
  return decision;
}

Result queue_held(const Work& work, const Decision& decision, const Call& call) {
  // Whatever is slow comes first, so that it does not use up the hold.
  Record record{.kind = RecordKind::kHold,
                .stream = decision.stream,
                .index = decision.launch,
                .bytes = work.destination.bytes(),
                .amount = decision.stall.microseconds};
  if (shared().settings.describe_actions) {
    describe(record, name_of(work));
  }
  load_kernel(work);
  const Hold hold = hold_stream(work.stream, decision.context, decision.stall);
  if (hold.slot < 0) {
    return call();
  }
  append_to_trace(record);
  if (blocks_host(work)) {
    end_holds_before(work.stream);
  }
  const Result result = call();
  if (result == kSuccess && hold.is_pending()) {
    ++shared()[Counter::kStalls];
  }
  return result;
}

Result queue_uncaptured(const Work& work, const Call& unobserved) {
  shared()[Counter::kLaunches].fetch_add(1, std::memory_order_relaxed);
  if (shared().settings.count_pinned_copies && copies_pinned_memory(work)) {
    ++shared()[Counter::kPinnedCopies];
  }
  const Decision decision = decide(work.stream);
  if (decision.launch == 0 && is_steered()) {
    equip(decision.context);
    observer().prepare(decision.context);
  }
  const auto observed = [&] { return observer().run(work, decision.launch, unobserved); };
  const Call call(observed);
  if (decision.stall.microseconds != 0) {
    return queue_held(work, decision, call);
  }
  if (decision.behind_own_hold && shared().settings.describe_actions) {
    append_to_trace(
        {.kind = RecordKind::kBehind, .stream = decision.stream, .index = decision.launch});
  }
  if (any_hold() && blocks_host(work)) {
    end_holds_before(work.stream);
  }
  return call();
}

}  // namespace

Result queue_work(const Work& work, const Call& call) {
  if (shared().settings.trace_memory) {
    note_first_uses(work);
  }
  if (is_captured(work.stream)) {
    return call();
  }
  const Result result = queue_uncaptured(work, call);
  if (result == kSuccess) {
    note_use_of_loans(work);
  }
  return result;
}

void restart_numbering() {
  default_stream_seen = false;
  other_streams = 0;
  forget_launch_counts();
}

uint64_t launches_so_far() {
  const Lock lock;
  return process_launches;
}

uint64_t end_requested_stalls() {
  const Lock lock;
  requested_stalls.clear();
  return shared()[Counter::kStalls].exchange(0);
}

void request_stall(uint32_t launch, uint32_t microseconds) {
  const Lock lock;
  forget_earlier_runs();
  requested_stalls[process_launches + launch] += microseconds;
}

}  // namespace gpufuzz::preload
