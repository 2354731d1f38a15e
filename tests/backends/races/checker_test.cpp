#include "backends/races/checker.h"

#include <gmock/gmock.h>

#include <bitset>
#include <set>

#include "program/random.h"

namespace gpufuzz::races {
namespace {

using StreamKind = StreamName::Kind;
using Pairs = std::set<std::pair<size_t, size_t>>;

constexpr Id kMain = 1;
constexpr size_t kBytes = 48;
constexpr std::array kStreams{
    StreamName{1, 1, StreamKind::Legacy},      StreamName{2, 1, StreamKind::Blocking},
    StreamName{3, 1, StreamKind::Blocking},    StreamName{4, 1, StreamKind::NonBlocking},
    StreamName{5, 1, StreamKind::NonBlocking}, StreamName{6, 2, StreamKind::Legacy}};
const StreamName& kA = kStreams[3];
const StreamName& kB = kStreams[4];

struct HostCall {
  enum class Type : uint8_t { Work, Record, Wait, AwaitStream, AwaitEvent, AwaitContext };
  Type type;
  StreamName stream;
  Id event;
  Use use;
  std::bitset<kBytes> bytes;

  bool is_on_stream() const { return type <= Type::AwaitStream; }
  bool blocks_host() const { return type >= Type::AwaitStream; }
};
using Type = HostCall::Type;

std::vector<HostCall> draw_calls(Random& random) {
  std::vector<HostCall> calls(4 + random.below(9));
  for (HostCall& call : calls) {
    const auto type = random.chance(0.5)   ? Type::Work
                      : random.chance(0.7) ? static_cast<Type>(1 + random.below(2))
                                           : static_cast<Type>(3 + random.below(3));
    call = {type, kStreams[random.below(kStreams.size())], static_cast<Id>(random.below(2)),
            static_cast<Use>(random.below(3))};
    const size_t step = random.chance(0.3) ? 2 : 1;
    const size_t first = random.below(kBytes / 2);
    for (size_t at = first, end = first + 1 + random.below(kBytes / 2); at < end; at += step) {
      call.bytes[at] = type == Type::Work;
    }
  }
  return calls;
}

/// Whether call `i` has to wait for the earlier call `j` itself, as the CUDA manual has it.
bool waits_for(const std::vector<HostCall>& calls, size_t i, size_t j) {
  const HostCall& later = calls[i];
  const HostCall& earlier = calls[j];
  const auto records = [&](const HostCall& it) {
    return it.type == Type::Record && it.event == later.event;
  };
  if (earlier.blocks_host() ||
      ((later.type == Type::Wait || later.type == Type::AwaitEvent) && records(earlier) &&
       std::none_of(&calls[j] + 1, &calls[i], records))) {
    return true;
  }
  const StreamName& x = later.stream;
  const StreamName& y = earlier.stream;
  if (x.context != y.context) {
    return false;
  }
  const bool through_legacy = std::min(x.kind, y.kind) == StreamKind::Legacy &&
                              std::max(x.kind, y.kind) != StreamKind::NonBlocking;
  return later.type == Type::AwaitContext ||
         (later.is_on_stream() && (x.id == y.id || through_legacy));
}

/// Walks through every legal order, and notes each call that can overtake one it conflicts with.
Pairs races_by_brute_force(const std::vector<HostCall>& calls) {
  Pairs racing;
  std::vector<bool> reached(size_t{1} << calls.size());
  reached[0] = true;
  for (size_t done = 0; done < reached.size(); ++done) {
    for (size_t i = 0; reached[done] && i < calls.size(); ++i) {
      std::vector<size_t> overtaken;
      for (size_t j = 0; j < i; ++j) {
        if ((done >> j & 1) == 0) {
          overtaken.push_back(j);
        }
      }
      if (std::ranges::any_of(overtaken, [&](size_t j) { return waits_for(calls, i, j); })) {
        continue;
      }
      reached[done | size_t{1} << i] = true;
      for (const size_t j : overtaken) {
        const bool commute = calls[i].use == calls[j].use && calls[i].use != Use::Write;
        if (!commute && (calls[i].bytes & calls[j].bytes).any()) {
          racing.emplace(j, i);
        }
      }
    }
  }
  return racing;
}

class Checking {
 public:
  TaskPointer work(const StreamName& stream, Use use, Range range = {0, 4}, Id thread = kMain) {
    TaskPointer task = checker.queue(thread, stream, {});
    task->footprint.add(range, use);
    return task;
  }

  void await(const Clock& clock, Id thread = kMain) {
    constexpr Id kOwnEvent = 99;
    checker.order().event(kOwnEvent) = clock;
    checker.saw(thread, kOwnEvent);
  }

  std::vector<Conflict> judge() {
    std::vector<Conflict> all;
    for (const TaskPointer& task : checker.take_ready()) {
      std::ranges::copy(shadow.check(task), std::back_inserter(all));
    }
    return all;
  }

  Checker checker;
  Shadow shadow;
};

/// The footprints arrive late and out of order, as they do from a GPU.
Pairs races_by_clocks(const std::vector<HostCall>& calls, Random& random) {
  Checking it;
  Order& order = it.checker.order();
  std::vector<TaskPointer> unfinished;
  for (size_t i = 0; i < calls.size(); ++i) {
    const HostCall& call = calls[i];
    if (call.type == Type::Work) {
      unfinished.push_back(it.checker.queue(kMain, call.stream, {.launch = int64_t(i)}));
      unfinished.back()->is_complete = false;
    } else if (call.type == Type::Record) {
      it.checker.record(kMain, call.stream, call.event);
    } else if (call.type == Type::Wait) {
      it.checker.wait(kMain, call.stream, call.event);
    } else if (call.type == Type::AwaitEvent) {
      it.checker.saw(kMain, call.event);
    } else {
      it.await(call.type == Type::AwaitStream ? order.tail(kMain, call.stream)
                                              : order.tail(call.stream.context));
    }
  }
  Pairs found;
  while (!unfinished.empty()) {
    std::swap(unfinished.back(), unfinished[random.below(unfinished.size())]);
    Task& task = *unfinished.back();
    const HostCall& call = calls[task.request.launch];
    task.footprint.add_bitmap({0, 0, {call.bytes.to_ullong()}}, call.use);
    task.is_complete = true;
    unfinished.pop_back();
    for (const Conflict& conflict : it.judge()) {
      const size_t earlier = conflict.earlier->request.launch;
      const size_t later = conflict.later->request.launch;
      EXPECT_TRUE((calls[earlier].bytes & calls[later].bytes)[conflict.overlap.first]);
      found.emplace(earlier, later);
    }
  }
  return found;
}

std::bitset<kBytes> bytes_of(const Pairs& pairs, const std::vector<HostCall>& calls) {
  std::bitset<kBytes> bytes;
  for (const auto& pair : pairs) {
    bytes |= calls[pair.first].bytes & calls[pair.second].bytes;
  }
  return bytes;
}

TEST(RaceCore, AgreesWithBruteForceOverAllLegalOrders) {
  constexpr int kPrograms = 4000;
  int racy = 0;
  for (int seed = 0; seed < kPrograms; ++seed) {
    Random random(seed);
    const std::vector<HostCall> calls = draw_calls(random);
    const Pairs real = races_by_brute_force(calls);
    const Pairs found = races_by_clocks(calls, random);
    ASSERT_TRUE(std::ranges::includes(real, found)) << "a false race at seed " << seed;
    ASSERT_EQ(bytes_of(found, calls), bytes_of(real, calls)) << "at seed " << seed;
    racy += real.empty() ? 0 : 1;
  }
  EXPECT_GT(racy, kPrograms / 4);
  EXPECT_LT(racy, kPrograms * 3 / 4);
}

TEST(RaceCore, AWaitByAnotherThreadLeavesOnlyASuspicion) {
  Checking it;
  it.work(kB, Use::Read, {8, 12});
  it.await(it.work(kA, Use::Write)->moment.after, 2);
  it.work(kB, Use::Read);
  EXPECT_THAT(it.judge(),
              ::testing::ElementsAre(::testing::Field(&Conflict::across_threads, true)));
}

TEST(RaceCore, WorkBehindACallbackComesAfterWhateverTheHostSawBeforeItReturned) {
  for (const bool host_waits : {true, false}) {
    Checking it;
    const TaskPointer callback = it.checker.queue_callback(kMain, kB, {});
    it.work(kB, Use::Read);
    const TaskPointer write = it.work(kA, Use::Write);
    EXPECT_THAT(it.judge(), ::testing::IsEmpty());
    it.checker.begin_callback(2, *callback);
    if (host_waits) {
      it.await(write->moment.after);
    }
    it.checker.end_callback(*callback);
    EXPECT_EQ(it.judge().size(), host_waits ? 0 : 1);
  }
}

TEST(RaceCore, AWaitOnAValueComesAfterTheWriteThatSatisfiesItAndNoLaterOne) {
  Checking it;
  it.checker.wait_for_value(kMain, kB, 64, [](uint64_t value) { return value >= 2; });
  it.work(kB, Use::Read, {0, 12});
  for (const uint64_t value : {1, 2, 3}) {
    it.work(kA, Use::Write, {4 * value - 4, 4 * value});
    it.checker.write_value(kMain, kA, 64, value);
  }
  const std::vector<Conflict> found = it.judge();
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].overlap.first, 8);
}

TEST(RaceCore, TheShadowStaysSmallWhileAProgramWalksThroughMemory) {
  Checking it;
  size_t most = 0;
  for (uint64_t step = 0; step < 4 * Shadow::kRememberedSteps; ++step) {
    it.work(kA, Use::Write, {8 * step, 8 * step + 4});
    it.judge();
    most = std::max(most, it.shadow.segment_count());
  }
  EXPECT_LT(most, 3 * Shadow::kRememberedSteps / 2);
}

}  // namespace
}  // namespace gpufuzz::races
