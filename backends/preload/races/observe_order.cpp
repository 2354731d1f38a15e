#include "backends/preload/races/guards.h"
#include "backends/preload/races/race_observer.h"

namespace gpufuzz::races {
namespace {

ValueTest test_of(const ValueOperation& wait) {
  const int unused = wait.type == ValueOperation::kWait32 ? 32 : 0;
  return [unused, wanted = wait.value << unused, comparison = wait.flags & 3](uint64_t value) {
    value <<= unused;
    switch (comparison) {
      case ValueOperation::kAtLeast:
        return static_cast<int64_t>(value - wanted) >= 0;
      case ValueOperation::kEqual:
        return value == wanted;
      case ValueOperation::kAnd:
        return (value & wanted) != 0;
      default:
        return ~(value | wanted) >> unused != 0;
    }
  };
}

}  // namespace

Result RaceObserver::record(Event event, Stream stream, const Call& call) {
  return on_stream(stream, call, [&](Checker& checker, const StreamName& name, int64_t number) {
    checker.record(this_thread(), name, id_of(event));
    checker.note(step(Act::Record, "", number));
    event_streams_[event] = number;
  });
}

Result RaceObserver::wait(Stream stream, Event event, const Call& call) {
  return on_stream(stream, call, [&](Checker& checker, const StreamName& name, int64_t number) {
    checker.wait(this_thread(), name, id_of(event));
    Request request = step(Act::Wait, "an event", number);
    request.awaited_stream = stream_of(event);
    checker.note(request);
  });
}

Result RaceObserver::record_context(Event event, Context context, const Call& call) {
  return after(call, [&](Checker& checker) {
    checker.order().event(id_of(event)) = checker.order().tail(id_of(context));
    event_streams_.erase(event);
  });
}

Result RaceObserver::wait_in_context(Context context, Event event, const Call& call) {
  return after(call, [&](Checker& checker) {
    checker.order().append(id_of(context), checker.order().event(id_of(event)));
  });
}

Result RaceObserver::operate_on_values(Stream stream, const ValueOperation* operations,
                                       size_t count, const Call& call) {
  return on_stream(stream, call, [&](Checker& checker, const StreamName& name, int64_t number) {
    for (const ValueOperation& it : std::span(operations, count)) {
      if (it.type == ValueOperation::kWait32 || it.type == ValueOperation::kWait64) {
        checker.wait_for_value(this_thread(), name, it.address, test_of(it));
        checker.note(step(Act::Wait, "a value", number));
      } else if (it.type == ValueOperation::kWrite32 || it.type == ValueOperation::kWrite64) {
        checker.write_value(this_thread(), name, it.address, it.value);
      }
    }
  });
}

Result RaceObserver::queue_function(Stream stream, preload::HostFunction& function, void*& data,
                                    const Call& call) {
  return queue_on_host(stream, function, data, call, [](void* it) { run_callback(it); });
}

Result RaceObserver::queue_callback(Stream stream, preload::StreamCallback& function, void*& data,
                                    const Call& call) {
  return queue_on_host(stream, function, data, call,
                       [](Stream on, Result status, void* it) { run_callback(it, on, status); });
}

Result RaceObserver::await_stream(Stream stream, const Call& call) {
  const StreamFacts facts = services_.facts_of(stream);
  if (facts.captured) {
    return call();
  }
  return await(call, [&](Order& order) {
    return Awaited{order.tail(this_thread(), name_of(stream, facts)), "a stream", facts.number};
  });
}

Result RaceObserver::await_events(Event one, Event other, const Call& call) {
  return await(call, [&](Order& order) {
    Clock clock = order.event(id_of(one));
    clock.join(order.event(id_of(other)));
    return Awaited{std::move(clock), "an event", stream_of(other)};
  });
}

Result RaceObserver::await_context(Context context, const Call& call) {
  return await(call, [&](Order& order) {
    return Awaited{order.tail(id_of(context)), "the device", kNoStream};
  });
}

Result RaceObserver::destroy_event(Event event, const Call& call) {
  {
    const auto checker = judge_.checker();
    checker->order().forget_event(id_of(event));
    event_streams_.erase(event);
  }
  return call();
}

Result RaceObserver::destroy_stream(Stream stream, const Call& call) {
  judge_.checker()->order().forget_stream(id_of(stream));
  return call();
}

int64_t RaceObserver::stream_of(Event event) const {
  const auto found = event_streams_.find(event);
  return found != event_streams_.end() ? found->second : kNoStream;
}

template <class Change>
Result RaceObserver::after(const Call& call, Change change) {
  const Result result = call();
  if (result == preload::kSuccess) {
    change(*judge_.checker());
  }
  return result;
}

template <class Change>
Result RaceObserver::on_stream(Stream stream, const Call& call, Change change) {
  // A wait can draw a stream into a capture, so this is asked after the call.
  const Result result = call();
  if (result == preload::kSuccess) {
    if (const StreamFacts facts = services_.facts_of(stream); !facts.captured) {
      change(*judge_.checker(), name_of(stream, facts), facts.number);
    }
  }
  return result;
}

void RaceObserver::see(Checker& checker, const Bookmark& bookmark, bool has_finished) {
  if (has_finished) {
    checker.saw(this_thread(), bookmark.id());
    guards::lift_finished(checker.order().seen_by_host());
  }
  checker.order().forget_event(bookmark.id());
}

template <class Choose>
Result RaceObserver::await(const Call& call, Choose choose) {
  const Bookmark bookmark;
  Request request = step(Act::HostWait, "");
  bool is_news = false;
  {
    const auto checker = judge_.checker();
    Awaited awaited = choose(checker->order());
    request.name = awaited.what;
    request.awaited_stream = awaited.stream;
    is_news = Clock(checker->order().seen_by_host()).join(awaited.clock);
    checker->order().event(bookmark.id()) = std::move(awaited.clock);
  }
  const Result result = call();
  const auto checker = judge_.checker();
  see(*checker, bookmark, result == preload::kSuccess);
  if (result == preload::kSuccess && is_news) {
    checker->note(request);
  }
  return result;
}

template <class Function>
Result RaceObserver::queue_on_host(Stream stream, Function& function, void*& data, const Call& call,
                                   std::type_identity_t<Function> trampoline) {
  const StreamFacts facts = services_.facts_of(stream);
  if (facts.captured || function == nullptr) {
    return call();
  }
  const TaskPointer task = judge_.checker()->queue_callback(this_thread(), name_of(stream, facts),
                                                            step(Act::Callback, "", facts.number));
  auto* callback = new Callback{reinterpret_cast<void (*)()>(function), data, task, judge_};
  function = trampoline;
  data = callback;
  const Result result = call();
  if (result != preload::kSuccess) {
    delete callback;
    judge_.checker()->end_callback(*task);
  }
  return result;
}

template <class... Arguments>
void RaceObserver::run_callback(void* data, Arguments... arguments) {
  const std::unique_ptr<Callback> callback(static_cast<Callback*>(data));
  Judge& judge = callback->judge;
  {
    const auto checker = judge.checker();
    checker->begin_callback(this_thread(), *callback->task);
    guards::lift_finished(checker->order().seen_by_host());
  }
  guards::unblock_signals();
  running_callback = callback->task.get();
  reinterpret_cast<void (*)(Arguments..., void*)>(callback->function)(arguments..., callback->data);
  running_callback = nullptr;
  judge.checker()->end_callback(*callback->task);
}

}  // namespace gpufuzz::races
