#include "tests/backends/preload/stand_in/device.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <thread>

namespace gpufuzz::stand_in {
namespace {

constexpr std::chrono::microseconds kTick(200);

/// Never destroyed, since the device's thread outlives main.
std::list<Queue>& all_queues() {
  static auto* queues = new std::list<Queue>;
  return *queues;
}

/// The first queue goes first, and runs as far as it can.
void advance() {
  const auto lock = lock_driver();
  for (bool moved = true; moved;) {
    moved = false;
    for (Queue& queue : all_queues()) {
      for (; !queue.operations.empty() && queue.operations.front()(); moved = true) {
        queue.operations.pop_front();
      }
    }
  }
}

void* advance_forever(void* /*unused*/) {
  while (true) {
    std::this_thread::sleep_for(kTick);
    advance();
  }
}

void keep_advancing() {
  // LeakSanitizer can take the state of a std::thread that never ends for a leak.
  [[maybe_unused]] static const int started = [] {
    pthread_t thread{};
    return pthread_create(&thread, nullptr, advance_forever, nullptr);
  }();
}

Flag append_flag(Queue& queue) {
  auto flag = std::make_shared<bool>(false);
  queue.operations.emplace_back([flag] { return *flag = true; });
  return flag;
}

using DefaultQueues = std::map<void*, Queue*>;

Queue& default_queue(DefaultQueues& queues) {
  const auto lock = lock_driver();
  Queue*& queue = queues[current_context()];
  return *(queue = queue != nullptr ? queue : &create_queue(true));
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_driver() {
  static auto* mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

void*& current_context() {
  thread_local void* context = nullptr;
  return context;
}

Queue& create_queue(bool blocking) {
  const auto lock = lock_driver();
  return all_queues().emplace_back(Queue{blocking, current_context()});
}

Queue& legacy_queue() {
  static auto* queues = new DefaultQueues;
  return default_queue(*queues);
}

Queue& per_thread_queue() {
  thread_local DefaultQueues queues;
  return default_queue(queues);
}

void submit(Queue& queue, Operation operation) {
  const auto lock = lock_driver();
  if (queue.capture) {
    queue.capture->push_back(std::move(operation));
    return;
  }
  const Queue* legacy = &legacy_queue();
  for (Queue& other : all_queues()) {
    if (&other != &queue && other.context == queue.context && other.blocking && queue.blocking &&
        (&other == legacy || &queue == legacy)) {
      queue.operations.emplace_back([flag = append_flag(other)] { return *flag; });
    }
  }
  queue.operations.push_back(std::move(operation));
  advance();
  if (!queue.operations.empty()) {
    keep_advancing();
  }
}

Flag mark(Queue& queue) {
  auto flag = std::make_shared<bool>(false);
  submit(queue, [flag] { return *flag = true; });
  return flag;
}

bool is_idle(Queue& queue) {
  const auto lock = lock_driver();
  return *mark(queue);
}

bool any_capture() {
  const auto lock = lock_driver();
  return std::ranges::any_of(all_queues(), [](const Queue& it) { return it.capture != nullptr; });
}

void wait_for(const Flag& flag) {
  for (auto lock = lock_driver(); !*flag; lock.lock()) {
    lock.unlock();
    std::this_thread::sleep_for(kTick);
  }
}

void wait_for_all() {
  std::vector<Flag> flags;
  {
    const auto lock = lock_driver();
    for (Queue& queue : all_queues()) {
      if (queue.context == current_context()) {
        flags.push_back(append_flag(queue));
      }
    }
    advance();
  }
  std::ranges::for_each(flags, wait_for);
}

}  // namespace gpufuzz::stand_in
