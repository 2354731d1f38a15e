#include "backends/races/checker.h"

#include <utility>

namespace gpufuzz::races {

void Checker::note(Request request) {
  // Several times what the driver can queue, since a task is checked only after it has run.
  constexpr size_t kLongestHistory = 1 << 13;
  first_nanoseconds_ = steps_ == 0 ? request.nanoseconds : first_nanoseconds_;
  request.sequence = ++steps_;
  const auto known = names_.find(request.name);
  request.name = known != names_.end() ? *known : *names_.emplace(request.name).first;
  history_.push_back(std::move(request));
  if (history_.size() > kLongestHistory) {
    history_.pop_front();
  }
}

bool Checker::is_gated(const Task& task) const {
  // The host may race with gated work, which has to be checked first.
  return std::ranges::any_of(gates_, [&](const Gate& gate) {
    return task.request.act == Act::HostAccess || task.moment.after.covers(gate.stamp);
  });
}

void Checker::release(TaskPointer task) {
  if (is_gated(*task)) {
    gated_.push_back(std::move(task));
  } else {
    released_.include(task->moment.stamp);
    pending_.push_back(std::move(task));
  }
}

TaskPointer Checker::admit(Request request, Moment moment) {
  note(std::move(request));
  ++tasks_;
  auto task = std::make_shared<Task>(Task{history_.back(), std::move(moment)});
  release(task);
  return task;
}

TaskPointer Checker::queue_after(Clock clock, Request request) {
  return admit(std::move(request), order_.place(std::move(clock)));
}

TaskPointer Checker::queue(Id thread, const StreamName& stream, Request request) {
  TaskPointer task = queue_after(order_.tail(thread, stream), std::move(request));
  order_.append(stream, task->moment.after);
  return task;
}

TaskPointer Checker::on_host(Id thread, Request request, const Task* callback) {
  Moment moment = order_.place_on_host(thread);
  if (callback != nullptr) {
    moment.stamp = callback->moment.stamp;
  }
  return admit(std::move(request), std::move(moment));
}

void Checker::record(Id thread, const StreamName& stream, Id event) {
  Clock clock = order_.tail(thread, stream);
  order_.append(stream, clock);
  order_.event(event) = std::move(clock);
}

void Checker::wait(Id thread, const StreamName& stream, Id event) {
  Clock clock = order_.tail(thread, stream);
  clock.join(order_.event(event));
  order_.append(stream, clock);
}

void Checker::open_gates_in(const Clock& clock, Stamp spared) {
  // Opening a gate adds to the clock, and so may show that another has passed.
  while (true) {
    const auto passed = std::ranges::find_if(
        gates_, [&](const Gate& gate) { return gate.stamp != spared && clock.covers(gate.stamp); });
    if (passed == gates_.end()) {
      return;
    }
    open_after_everything(passed->stamp);
  }
}

void Checker::saw(Id thread, Id event) {
  open_gates_in(order_.event(event), {});
  order_.saw(thread, order_.event(event));
}

void Checker::open(Stamp gate, const Clock& earlier) {
  std::erase_if(gates_, [&](const Gate& it) { return it.stamp == gate; });
  order_.put_before(gate, earlier);
  for (auto& entry : values_) {
    for (WrittenValue& written : entry.second) {
      if (written.clock.covers(gate)) {
        written.clock.join(earlier);
      }
    }
  }
  for (TaskPointer& task : std::exchange(gated_, {})) {
    if (task->moment.after.covers(gate)) {
      task->moment.after.join(earlier);
    }
    release(std::move(task));
  }
}

void Checker::open_after_everything(Stamp gate) {
  Clock earlier = released_;
  for (const TaskPointer& task : gated_) {
    if (!task->moment.after.covers(gate)) {
      earlier.join(task->moment.after);
    }
  }
  open(gate, earlier);
}

void Checker::open_all_gates() {
  while (!gates_.empty()) {
    open_after_everything(gates_.front().stamp);
  }
}

TaskPointer Checker::queue_callback(Id thread, const StreamName& stream, Request request) {
  TaskPointer task = queue(thread, stream, std::move(request));
  gates_.push_back({task->moment.stamp});
  return task;
}

void Checker::begin_callback(Id thread, const Task& callback) {
  open_gates_in(callback.moment.after, callback.moment.stamp);
  order_.saw(thread, callback.moment.after);
}

void Checker::end_callback(const Task& callback) {
  open(callback.moment.stamp, Clock(order_.seen_by_host()));
}

void Checker::write_value(Id thread, const StreamName& stream, uint64_t address, uint64_t value) {
  constexpr size_t kMostValues = 64;
  const Clock clock = order_.tail(thread, stream);
  order_.append(stream, clock);
  std::deque<WrittenValue>& written = values_[address];
  written.push_back({value, clock});
  if (written.size() > kMostValues) {
    written.pop_front();
  }
  for (const Gate& gate : std::vector(gates_)) {
    if (gate.test && gate.address == address && gate.test(value) && !clock.covers(gate.stamp)) {
      open(gate.stamp, clock);
    }
  }
}

void Checker::wait_for_value(Id thread, const StreamName& stream, uint64_t address,
                             ValueTest test) {
  Clock clock = order_.tail(thread, stream);
  // The wait can pass at the first of the last satisfying writes. One that is already ordered
  // before it counts only if nothing else is, since the word may have been reset unseen.
  const std::deque<WrittenValue>& written = values_[address];
  auto enabling = written.rend();
  for (auto it = written.rbegin(); it != written.rend() && test(it->value); ++it) {
    if (Clock(clock).join(it->clock)) {
      enabling = it;
    }
  }
  if (enabling != written.rend()) {
    clock.join(enabling->clock);
  } else {
    Moment gate = order_.place(std::move(clock));
    gates_.push_back({gate.stamp, address, std::move(test)});
    clock = std::move(gate.after);
  }
  order_.append(stream, clock);
}

std::vector<TaskPointer> Checker::take_ready() {
  std::vector<TaskPointer> ready;
  for (; !pending_.empty() && pending_.front()->is_complete; pending_.pop_front()) {
    ready.push_back(std::move(pending_.front()));
  }
  return ready;
}

Race Checker::describe(const Conflict& conflict,
                       const std::function<std::string(const Site&)>& name_frames) const {
  const auto outline = [&](const Request& it) {
    const uint64_t elapsed = it.nanoseconds - std::min(it.nanoseconds, first_nanoseconds_);
    return Step{it.act,      {std::string(it.name)}, it.stream,  it.launch, it.awaited_stream,
                it.sequence, elapsed / 1000,         it.in_graph};
  };
  const auto in_full = [&](const Task& task) {
    Step step = outline(task.request);
    if (const auto& site = task.request.site) {
      step.origin = {step.origin.name, site->python_stack, name_frames(*site)};
    }
    return step;
  };
  Race race{.first = {in_full(*conflict.earlier), conflict.earlier_use},
            .second = {in_full(*conflict.later), conflict.later_use},
            .address = conflict.overlap.first,
            .bytes = conflict.overlap.bytes,
            .across_threads = conflict.across_threads};
  if (race.first.step.sequence > race.second.step.sequence) {
    std::swap(race.first, race.second);
  }
  if (conflict.producer) {
    race.producer = in_full(*conflict.producer);
  }
  if (const TaskPointer& block = conflict.allocation) {
    race.block = {in_full(*block), block->fresh.begin, block->fresh.size()};
  }
  constexpr uint64_t kStepsAround = 8;
  const uint64_t first = race.first.step.sequence;
  const uint64_t second = race.second.step.sequence;
  if (history_.empty() || history_.front().sequence > first) {
    race.timeline.push_back(race.first.step);
  }
  for (const Request& it : history_) {
    const bool near_first =
        it.sequence + kStepsAround >= first && it.sequence <= first + kStepsAround;
    if (it.sequence <= second && (near_first || it.sequence + kStepsAround >= second)) {
      race.timeline.push_back(outline(it));
    }
  }
  return race;
}

}  // namespace gpufuzz::races
