#pragma once

// Turns a program's calls of the driver into the checker's steps. Those that order work are in
// observe_order.cpp, those that queue it in observe_work.cpp, and the rest in race_observer.cpp.

#include <unistd.h>

#include "backends/preload/races/graphs.h"
#include "backends/preload/races/judge.h"

namespace gpufuzz::races {

using preload::Call;
using preload::Context;
using preload::Counter;
using preload::Event;
using preload::GraphExec;
using preload::Result;
using preload::Stream;
using preload::StreamFacts;
using preload::Unseen;
using preload::ValueOperation;
using preload::Work;

inline Id id_of(const void* handle) { return reinterpret_cast<Id>(handle); }
Id this_thread();
StreamName name_of(Stream stream, const StreamFacts& facts);

/// A step of this moment, without a stack.
Request step(Act act, std::string_view name, int64_t stream = kNoStream);

class RaceObserver final : public preload::Observer {
 public:
  explicit RaceObserver(const preload::Services& services)
      : services_(services), judge_(services) {}

  void prepare(Context context) override;
  Result run(const Work& work, uint64_t launch, const Call& call) override;
  Result record(Event event, Stream stream, const Call& call) override;
  Result wait(Stream stream, Event event, const Call& call) override;
  Result record_context(Event event, Context context, const Call& call) override;
  Result wait_in_context(Context context, Event event, const Call& call) override;
  Result operate_on_values(Stream stream, const ValueOperation* operations, size_t count,
                           const Call& call) override;
  Result queue_function(Stream stream, preload::HostFunction& function, void*& data,
                        const Call& call) override;
  Result queue_callback(Stream stream, preload::StreamCallback& function, void*& data,
                        const Call& call) override;
  Result await_stream(Stream stream, const Call& call) override;
  Result await_events(Event one, Event other, const Call& call) override;
  Result await_context(Context context, const Call& call) override;
  Result instantiate(GraphExec* made, preload::Graph graph, const Call& call) override;
  Result destroy_graph(GraphExec graph, const Call& call) override;
  Result destroy_event(Event event, const Call& call) override;
  Result destroy_stream(Stream stream, const Call& call) override;
  void allocated(const char* call_name, preload::Address address, size_t bytes,
                 Stream stream) override;
  void freeing(preload::Address address, size_t bytes, Stream stream) override;
  Result allocate_pinned(const char* call_name, void** address, size_t bytes,
                         const Call& call) override;
  Result register_pinned(const char* call_name, void* address, size_t bytes, unsigned flags,
                         const Call& call) override;
  /// The driver waits for the device before it gives up pinned memory.
  Result free_pinned(void* address, const Call& call) override;
  void catch_up() override;
  void finish() override;
  void forget(Context context) override;
  void add_host_access(uint64_t address, Use use);
  void add_stray(std::string_view kernel);

 private:
  struct Awaited {
    Clock clock;
    const char* what;
    int64_t stream;
  };
  struct KnownGraph {
    GraphTraits traits;
    std::shared_ptr<const GraphPlan> plan;
  };
  struct Callback {
    void (*function)();
    void* data;
    TaskPointer task;
    Judge& judge;
  };

  static Result call_driver(const Call& call);
  Context current_context() const;
  Request access(Act act, std::string_view name, int64_t stream) const;
  int64_t stream_of(Event event) const;
  template <class Change>
  Result after(const Call& call, Change change);
  template <class Change>
  Result on_stream(Stream stream, const Call& call, Change change);
  /// Keeps a clock as an event does, so that it learns what a callback before it waited for.
  struct Bookmark {
    Id id() const { return id_of(this); }
  };

  static void see(Checker& checker, const Bookmark& bookmark, bool has_finished);
  /// What other threads queue during the call is not waited for, so the clock is taken first.
  template <class Choose>
  Result await(const Call& call, Choose choose);
  Result run_transfer(const Work& work, const StreamName& stream, Request request,
                      const Call& call);
  std::vector<TaskPointer> add_kernels(const StreamName& stream, Request request,
                                       std::span<const Launched> launched);
  KnownGraph known_graph(GraphExec graph);
  std::vector<TaskPointer> add_graph(GraphExec graph, const StreamName& stream,
                                     const Request& request, std::span<const Launched> launched);
  void harvest(Recorder* recorder, Stream stream, std::span<const Launched> launched,
               std::span<const TaskPointer> tasks);
  /// An allocation or a free writes the whole block, unless the host has waited for it.
  void change_owner(Act act, const char* call_name, Range block, Stream stream);
  template <class Function>
  Result queue_on_host(Stream stream, Function& function, void*& data, const Call& call,
                       std::type_identity_t<Function> trampoline);
  template <class... Arguments>
  static void run_callback(void* data, Arguments... arguments);

  /// The callback that this thread is running for a stream.
  static inline thread_local const Task* running_callback = nullptr;

  const preload::Services& services_;
  const pid_t process_ = getpid();
  Judge judge_;
  /// The checker's lock guards these two.
  std::unordered_map<Event, int64_t> event_streams_;
  std::unordered_map<GraphExec, KnownGraph> graphs_;
};

}  // namespace gpufuzz::races
