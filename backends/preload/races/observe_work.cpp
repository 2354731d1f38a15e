#include "backends/preload/races/copies.h"
#include "backends/preload/races/guards.h"
#include "backends/preload/races/race_observer.h"

namespace gpufuzz::races {

void RaceObserver::prepare(Context context) { judge_.recorder_of(context); }

Result RaceObserver::run(const Work& work, uint64_t launch, const Call& call) {
  judge_.keep_pace();
  const StreamFacts facts = services_.facts_of(work.stream);
  Request request = access(Act::Kernel, work.call_name, facts.number);
  request.launch = static_cast<int64_t>(launch);
  if (work.kernel == nullptr && work.graph == nullptr) {
    return run_transfer(work, name_of(work.stream, facts), std::move(request), call);
  }
  const std::shared_ptr<Recorder> recorder = judge_.recorder_of(facts.context);
  LaunchWatch watch(recorder.get(),
                    work.graph != nullptr ? known_graph(work.graph).traits.grids() : 1);
  const Result result = call_driver(call);
  if (result == preload::kSuccess) {
    const std::vector<Launched> launched = std::move(watch.launched);
    const StreamName stream = name_of(work.stream, facts);
    const auto tasks = work.graph != nullptr ? add_graph(work.graph, stream, request, launched)
                                             : add_kernels(stream, request, launched);
    harvest(recorder.get(), work.stream, launched, tasks);
  }
  return result;
}

Result RaceObserver::instantiate(GraphExec* made, preload::Graph graph, const Call& call) {
  const Result result = call();
  if (result == preload::kSuccess) {
    const GraphTraits traits = traits_of(graph, *services_.driver);
    if (traits.has_host_nodes) {
      guards::stop();  // The driver would run a host node with its signals blocked.
    }
    const auto checker = judge_.checker();
    graphs_[*made] = {traits};
  }
  return result;
}

Result RaceObserver::destroy_graph(GraphExec graph, const Call& call) {
  {
    const auto checker = judge_.checker();
    graphs_.erase(graph);
  }
  return call();
}

void RaceObserver::add_stray(std::string_view kernel) {
  ++(*services_.shared)[Counter::kCheckedKernels];
  judge_.reporter().add_unseen(kernel, Unseen::kUnpatched);
}

Result RaceObserver::call_driver(const Call& call) {
  const guards::InsideDriver inside;
  return call();
}

Result RaceObserver::run_transfer(const Work& work, const StreamName& stream, Request request,
                                  const Call& call) {
  const Transfer transfer = classify(work, services_);
  request.act = transfer.act;
  const Bookmark bookmark;
  TaskPointer task;
  {
    const auto checker = judge_.checker();
    Clock earlier = checker->order().tail(this_thread(), stream);
    task = checker->queue(this_thread(), stream, std::move(request));
    task->is_complete = false;
    checker->order().event(bookmark.id()) =
        transfer.finished == Finished::Itself ? task->moment.after : std::move(earlier);
  }
  const Result result = call_driver(call);
  const bool is_queued = result == preload::kSuccess;
  Footprint footprint = is_queued ? footprint_of(work, transfer, services_) : Footprint();
  ++(*services_.shared)[Counter::kCheckedCopies];
  const auto checker = judge_.checker();
  task->footprint = std::move(footprint);
  task->is_complete = true;
  see(*checker, bookmark, is_queued && transfer.finished != Finished::Nothing);
  if (is_queued && transfer.finished != Finished::Itself && services_.shared->settings.watch_host) {
    if (transfer.source == preload::Place::kPinned) {
      guards::place(work.source, Use::Read, task->moment.stamp);
    } else if (transfer.destination == preload::Place::kPinned) {
      guards::place(work.destination, Use::Write, task->moment.stamp);
    }
  }
  return result;
}

std::vector<TaskPointer> RaceObserver::add_kernels(const StreamName& stream, Request request,
                                                   std::span<const Launched> launched) {
  if (launched.empty()) {
    services_.report_trouble(preload::kCannotAttach, "it was not told of a kernel's launch");
  }
  std::vector<TaskPointer> tasks;
  const auto checker = judge_.checker();
  for (const Launched& kernel : launched) {
    request.name = kernel.name;
    tasks.push_back(checker->queue(this_thread(), stream, request));
    tasks.back()->is_complete = kernel.ticket == 0;
  }
  return tasks;
}

RaceObserver::KnownGraph RaceObserver::known_graph(GraphExec graph) {
  const auto checker = judge_.checker();
  // It may have been instantiated through a call that is not wrapped.
  return graphs_.try_emplace(graph, KnownGraph{{.is_flat = false}}).first->second;
}

std::vector<TaskPointer> RaceObserver::add_graph(GraphExec graph, const StreamName& stream,
                                                 const Request& request,
                                                 std::span<const Launched> launched) {
  KnownGraph known = known_graph(graph);
  if (!known.plan || !std::ranges::equal(known.plan->handles, launched, {}, {}, &Launched::node)) {
    known.plan = std::make_shared<const GraphPlan>(
        plan_graph(launched, known.traits.is_flat, *services_.driver));
  }
  if (known.plan->is_chained) {
    judge_.reporter().add_unseen(request.name, Unseen::kInnerOrder);
  }
  const auto checker = judge_.checker();
  graphs_[graph] = known;
  return queue_graph(*checker, this_thread(), stream, request, *known.plan, launched);
}

void RaceObserver::harvest(Recorder* recorder, Stream stream, std::span<const Launched> launched,
                           std::span<const TaskPointer> tasks) {
  std::vector<Recording> recordings;
  for (size_t i = 0; i < launched.size(); ++i) {
    if (launched[i].ticket != 0) {
      ++(*services_.shared)[Counter::kCheckedKernels];
      recordings.push_back({launched[i].ticket, tasks[i], launched[i].tensor_copies});
    } else if (launched[i].type == preload::kKernelNode) {
      add_stray(launched[i].name);
    }
  }
  if (!recordings.empty()) {
    recorder->harvest(stream, recordings);
  }
}

}  // namespace gpufuzz::races
