#include "backends/races/order.h"

namespace gpufuzz::races {

Clock& Order::thread_clock(Id thread) {
  // A new thread is taken to know what all the others know, since one of them started it. So
  // forgetting a thread only ever adds order.
  constexpr size_t kMostThreads = 1024;
  if (threads_.size() > kMostThreads) {
    threads_.clear();
  }
  return threads_.try_emplace(thread, *seen_by_host_).first->second;
}

Clock Order::tail(Id thread, const StreamName& stream) {
  const ContextClocks& context = contexts_[stream.context];
  Clock clock = streams_[stream.id];
  clock.join(thread_clock(thread));
  clock.join(context.floor);
  if (stream.kind == StreamName::Kind::Legacy) {
    clock.join(context.blocking);
  } else if (stream.kind == StreamName::Kind::Blocking) {
    clock.join(context.legacy);
  }
  return clock;
}

Clock Order::tail(Id context) const {
  const auto found = contexts_.find(context);
  return found == contexts_.end() ? Clock() : found->second.all;
}

void Order::append(const StreamName& stream, const Clock& clock) {
  ContextClocks& context = contexts_[stream.context];
  streams_[stream.id].join(clock);
  context.all.join(clock);
  if (stream.kind == StreamName::Kind::Legacy) {
    context.legacy.join(clock);
  } else if (stream.kind == StreamName::Kind::Blocking) {
    context.blocking.join(clock);
  }
}

void Order::append(Id context, const Clock& clock) {
  contexts_[context].floor.join(clock);
  contexts_[context].all.join(clock);
}

/// Lanes are not tied to streams, so that clocks stay short however many streams come and go.
uint32_t Order::lane_for(const Clock& clock) {
  constexpr size_t kPlentyOfLanes = 32;
  const auto lanes = static_cast<uint32_t>(lane_times_.size());
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if (clock.covers({lane, lane_times_[lane]})) {
      return lane;
    }
  }
  for (uint32_t lane = 0; lanes >= kPlentyOfLanes && lane < lanes; ++lane) {
    if (seen_by_host_->covers({lane, lane_times_[lane]})) {
      return lane;
    }
  }
  lane_times_.push_back(0);
  return lanes;
}

Moment Order::place(Clock clock) {
  const uint32_t lane = lane_for(clock);
  const Stamp stamp{lane, ++lane_times_[lane]};
  clock.include(stamp);
  return {stamp, std::move(clock), seen_by_host_};
}

Moment Order::place_on_host(Id thread) { return {{}, thread_clock(thread), seen_by_host_}; }

void Order::forget_stream(Id id) { streams_.erase(id); }

void Order::saw(Id thread, const Clock& clock) {
  thread_clock(thread).join(clock);
  if (Clock seen = *seen_by_host_; seen.join(clock)) {
    seen_by_host_ = std::make_shared<const Clock>(std::move(seen));
  }
}

void Order::put_before(Stamp stamp, const Clock& earlier) {
  const auto extend = [&](Clock& clock) {
    if (clock.covers(stamp)) {
      clock.join(earlier);
    }
  };
  for (auto* clocks : {&streams_, &events_, &threads_}) {
    for (auto& entry : *clocks) {
      extend(entry.second);
    }
  }
  for (auto& entry : contexts_) {
    ContextClocks& context = entry.second;
    for (Clock* clock : {&context.all, &context.floor, &context.legacy, &context.blocking}) {
      extend(*clock);
    }
  }
  if (seen_by_host_->covers(stamp)) {
    Clock seen = *seen_by_host_;
    seen.join(earlier);
    seen_by_host_ = std::make_shared<const Clock>(std::move(seen));
  }
}

}  // namespace gpufuzz::races
