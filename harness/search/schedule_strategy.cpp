#include "harness/search/schedule_strategy.h"

#include <algorithm>

#include "program/random.h"

namespace gpufuzz::exec {
namespace {

/// Outlasts a host's garbage collection, and costs nothing when the host blocks sooner.
constexpr uint32_t kLongHoldMicroseconds = 50'000;
/// With more streams than this, trying each in turn would keep the other plans waiting.
constexpr size_t kFewStreams = 4;

std::vector<uint64_t> streams_of(const preload::RunCounts& calm) {
  std::vector<uint64_t> streams;
  for (uint64_t stream = 0; stream < 64; ++stream) {
    if ((calm.streams_used >> stream & 1) != 0) {
      streams.push_back(stream);
    }
  }
  return streams;
}

/// A race needs one piece of work to be late while other work is not, so first each stream in turn
/// is kept as late as possible. Races that need two streams late, or a stream that is one of
/// hundreds, are left to scattered holds.
StallRule propose_stall(size_t index, const preload::RunCounts& calm, Random& random) {
  const std::vector<uint64_t> streams = streams_of(calm);
  const size_t spacing = streams.size() <= kFewStreams ? 1 : 2;
  if (index % spacing == 0 && index / spacing < streams.size()) {
    return {.microseconds = kLongHoldMicroseconds, .stream = streams[index / spacing]};
  }
  // A thread that blocks may not be the only one with work to do, so some holds run in full.
  StallRule rule{.until_blocked = index % 3 != 2};
  rule.microseconds = rule.until_blocked ? kLongHoldMicroseconds
                                         : 1000 * static_cast<uint32_t>(random.log_uniform(1, 50));
  if (!streams.empty() && !rule.until_blocked && random.chance(0.5)) {
    rule.stream = random.pick(streams);
  } else {
    // From about two holds in all to one before every other launch.
    const double fewest = std::clamp(200.0 / static_cast<double>(calm.launches + 1), 2.0, 50.0);
    rule.percent = static_cast<uint32_t>(random.log_uniform(fewest, 51));
    rule.seed = index;
  }
  return rule;
}

Shortage propose_shortage(Stress mode, size_t turn, const preload::RunCounts& calm,
                          Random& random) {
  if (mode == Stress::SmallHeap) {
    return {mode, uint64_t{4 << 20} >> turn % 6};
  }
  if (mode == Stress::FailAlloc) {
    // A prime stride visits every allocation once before it comes back to any.
    constexpr uint64_t kStride = 1'000'003;
    return {mode, 1 + turn * kStride % std::max<uint64_t>(calm.allocations, 1)};
  }
  const double share = 0.5 + 0.5 * random.unit();
  return {mode, std::max<uint64_t>(share * static_cast<double>(calm.peak_bytes), 1)};
}

}  // namespace

Actions propose(int64_t index, StressModes modes, const preload::RunCounts& calm) {
  const StressModes ordering = modes & StressModes{Stress::Stall, Stress::Poison};
  const std::vector<Stress> shortages = (modes - ordering).values();
  // A shortage excuses a clean failure, so every other run goes without one.
  const bool alternate = !ordering.empty() && !shortages.empty();
  const size_t turn = alternate ? index / 2 : index;
  Random random(mix_seeds(1, index));
  Actions actions;
  if (modes.has(Stress::Stall)) {
    actions.emplace_back(propose_stall(turn, calm, random));
  }
  if (modes.has(Stress::Poison)) {
    actions.emplace_back(PoisonRule{turn % 2 == 0 ? preload::kNanMarker : preload::kFiniteMarker});
  }
  if (!shortages.empty() && (!alternate || index % 2 == 1)) {
    actions.emplace_back(propose_shortage(shortages[turn % shortages.size()],
                                          turn / shortages.size(), calm, random));
  }
  return actions;
}

}  // namespace gpufuzz::exec
