#pragma once

// An infinitely fast device: work runs inside the call that queues it unless something before it is
// still waiting. So a race never shows without a hold, and always with the right one.

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace gpufuzz::stand_in {

/// Tries to run, and says whether it has finished.
using Operation = std::function<bool()>;
using Graph = std::vector<Operation>;

/// Becomes true when a point in a queue is reached.
using Flag = std::shared_ptr<bool>;

struct Queue {
  bool blocking = true;
  void* context = nullptr;
  std::deque<Operation> operations;
  std::unique_ptr<Graph> capture;
};

/// Guards the whole driver.
std::unique_lock<std::recursive_mutex> lock_driver();

/// That of the calling thread. The functions below make, find and wait for its queues.
void*& current_context();

Queue& create_queue(bool blocking);
Queue& legacy_queue();
Queue& per_thread_queue();

/// Queues or captures, with the default stream's implicit ordering.
void submit(Queue& queue, Operation operation);

Flag mark(Queue& queue);
bool is_idle(Queue& queue);
bool any_capture();

/// The lock must not be held.
void wait_for(const Flag& flag);
void wait_for_all();

}  // namespace gpufuzz::stand_in
