#pragma once

// Follows what a program asks of a GPU, and hands out its tasks in an order in which a Shadow can
// check them. A kernel's footprint may come long after its launch, so nothing has to wait for it.

#include <deque>
#include <functional>
#include <set>

#include "backends/races/shadow.h"

namespace gpufuzz::races {

/// What a stream waits for when it waits on a word of memory.
using ValueTest = std::function<bool(uint64_t)>;

class Checker {
 public:
  /// Work on a stream. The caller fills in the footprint before it next calls take_ready(), or
  /// else marks the task as incomplete until then.
  TaskPointer queue(Id thread, const StreamName& stream, Request request);
  /// Work that comes after `clock` alone, as a node of a graph does.
  TaskPointer queue_after(Clock clock, Request request);
  /// What the host does itself. Inside a callback, `callback` is that task.
  TaskPointer on_host(Id thread, Request request, const Task* callback = nullptr);

  void record(Id thread, const StreamName& stream, Id event);
  void wait(Id thread, const StreamName& stream, Id event);
  /// The thread has learnt that the event has passed.
  void saw(Id thread, Id event);

  /// A host callback may wait for anything, so what it comes after is known only once it returns.
  TaskPointer queue_callback(Id thread, const StreamName& stream, Request request);
  void begin_callback(Id thread, const Task& callback);
  void end_callback(const Task& callback);

  void write_value(Id thread, const StreamName& stream, uint64_t address, uint64_t value);
  /// If no write_value() satisfies the wait, a kernel or the host must. What follows the wait is
  /// then taken to come after all work that was queued before the host saw it pass.
  void wait_for_value(Id thread, const StreamName& stream, uint64_t address, ValueTest test);

  /// Later timelines start here.
  void forget_history() { history_.clear(); }
  /// Adds a step that touches no memory to the timeline.
  void note(Request request);

  /// The tasks that can be checked now.
  std::vector<TaskPointer> take_ready();
  /// For the end of a program: stops holding back the work behind waits that have not passed.
  void open_all_gates();

  /// `name_frames` turns a site's addresses into a native stack.
  Race describe(const Conflict& conflict,
                const std::function<std::string(const Site&)>& name_frames) const;

  Order& order() { return order_; }
  /// The tasks that were ever made.
  uint64_t task_count() const { return tasks_; }

 private:
  /// A point in a stream behind which the order is not yet known.
  struct Gate {
    Stamp stamp;
    uint64_t address = 0;
    ValueTest test;  ///< Empty for a callback.
  };
  struct WrittenValue {
    uint64_t value = 0;
    Clock clock;
  };

  TaskPointer admit(Request request, Moment moment);
  bool is_gated(const Task& task) const;
  void release(TaskPointer task);
  void open(Stamp gate, const Clock& earlier);
  void open_after_everything(Stamp gate);
  /// `clock` has finished, and so have the gates in it, except for `spared`.
  void open_gates_in(const Clock& clock, Stamp spared);

  Order order_;
  std::deque<TaskPointer> pending_;
  std::vector<TaskPointer> gated_;
  Clock released_;  ///< All tasks that have got into `pending_`.
  std::vector<Gate> gates_;
  std::map<uint64_t, std::deque<WrittenValue>> values_;
  std::deque<Request> history_;
  std::set<std::string, std::less<>> names_;
  uint64_t steps_ = 0;
  uint64_t tasks_ = 0;
  uint64_t first_nanoseconds_ = 0;
};

}  // namespace gpufuzz::races
