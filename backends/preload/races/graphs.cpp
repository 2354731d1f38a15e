#include "backends/preload/races/graphs.h"

#include "backends/preload/races/copies.h"

namespace gpufuzz::races {
namespace {

using preload::GraphNode;
using preload::kSuccess;

/// Stands for the thread on which the driver runs host nodes.
constexpr Id kDriverThread = 0;

bool is_plain(int type) {
  using namespace preload;
  constexpr std::array kPlain{kKernelNode, kCopyNode,   kMemsetNode,     kHostNode, kEmptyNode,
                              kWaitNode,   kRecordNode, kAllocationNode, kFreeNode};
  return std::ranges::count(kPlain, type) > 0;
}

class Planner {
 public:
  Planner(std::span<const Launched> launched, const preload::Driver& driver)
      : launched_(launched), driver_(driver) {
    for (size_t index = 0; index < launched.size(); ++index) {
      indices_[launched[index].node] = index;
    }
  }

  /// Nothing if the driver does not tell the dependencies.
  std::optional<std::vector<GraphPlan::Node>> sort() {
    for (const Launched& node : launched_) {
      visit(node.node);
    }
    return is_known_ && sorted_.size() == launched_.size() ? std::optional(std::move(sorted_))
                                                           : std::nullopt;
  }

 private:
  std::vector<GraphNode> dependencies_of(GraphNode node) {
    size_t count = 0;
    is_known_ &= driver_.node_dependencies(node, nullptr, nullptr, &count) == kSuccess;
    std::vector<GraphNode> nodes(count);
    std::vector<uint64_t> edges(count);
    is_known_ &= count == 0 ||
                 driver_.node_dependencies(node, nodes.data(), edges.data(), &count) == kSuccess;
    return is_known_ ? nodes : std::vector<GraphNode>();
  }

  /// The launched nodes that stand for this one: itself or, if the driver left it out, those that
  /// it depends on.
  std::vector<size_t> visit(GraphNode node) {
    if (const auto found = visited_.find(node); found != visited_.end()) {
      return found->second;
    }
    std::vector<size_t> after;
    for (GraphNode earlier : dependencies_of(node)) {
      std::ranges::copy(visit(earlier), std::back_inserter(after));
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    if (const auto index = indices_.find(node); index != indices_.end()) {
      sorted_.push_back({index->second, std::exchange(after, {index->second})});
    }
    return visited_[node] = after;
  }

  std::span<const Launched> launched_;
  const preload::Driver& driver_;
  std::unordered_map<GraphNode, size_t> indices_;
  std::unordered_map<GraphNode, std::vector<size_t>> visited_;
  std::vector<GraphPlan::Node> sorted_;
  bool is_known_ = true;
};

std::optional<Request> request_of(const Launched& node, Request launch) {
  launch.in_graph = true;
  if (node.type == preload::kKernelNode) {
    launch.name = node.name;
  } else if (node.type == preload::kCopyNode) {
    launch.act = Act::Copy;
  } else if (node.type == preload::kMemsetNode) {
    launch.act = Act::Memset;
  } else if (node.type == preload::kAllocationNode) {
    launch.act = Act::Allocation;
  } else {
    return std::nullopt;
  }
  return launch;
}

}  // namespace

uint32_t GraphTraits::grids() const {
  // Other threads' launches can take ids in between while the graph is instantiated.
  constexpr size_t kSlack = 256;
  constexpr size_t kMostNodes = 1 << 16;
  return has_conditional_nodes || nodes == 0 ? 0 : 2 * std::min(nodes, kMostNodes) + kSlack;
}

GraphTraits traits_of(preload::Graph graph, const preload::Driver& driver) {
  GraphTraits traits;
  for (std::vector open{graph}; !open.empty();) {
    size_t count = 0;
    driver.graph_nodes(open.back(), nullptr, &count);
    std::vector<GraphNode> nodes(count);
    driver.graph_nodes(open.back(), nodes.data(), &count);
    open.pop_back();
    traits.nodes += nodes.size();
    for (GraphNode node : nodes) {
      int type = -1;
      driver.node_type(node, &type);
      traits.has_host_nodes |= type == preload::kHostNode;
      traits.has_conditional_nodes |= type == preload::kConditionalNode;
      traits.is_flat &= is_plain(type);
      if (preload::Graph child = nullptr;
          type == preload::kChildGraphNode && driver.child_graph(node, &child) == kSuccess) {
        open.push_back(child);
      }
    }
  }
  return traits;
}

GraphPlan plan_graph(std::span<const Launched> launched, bool is_flat,
                     const preload::Driver& driver) {
  GraphPlan plan;
  if (auto sorted = is_flat ? Planner(launched, driver).sort() : std::nullopt) {
    plan.nodes = std::move(*sorted);
  } else {
    plan.is_chained = true;
    for (size_t index = 0; index < launched.size(); ++index) {
      plan.nodes.push_back({index, index == 0 ? std::vector<size_t>() : std::vector{index - 1}});
    }
  }
  for (const Launched& node : launched) {
    plan.handles.push_back(node.node);
  }
  for (GraphPlan::Node& node : plan.nodes) {
    const Launched& it = launched[node.index];
    if (it.type == preload::kRecordNode) {
      driver.recorded_event(it.node, &node.event);
    } else if (it.type == preload::kWaitNode) {
      driver.awaited_event(it.node, &node.event);
    }
  }
  return plan;
}

std::vector<TaskPointer> queue_graph(Checker& checker, Id thread, const StreamName& stream,
                                     const Request& launch, const GraphPlan& plan,
                                     std::span<const Launched> launched) {
  Order& order = checker.order();
  const Clock start = order.tail(thread, stream);
  Clock end = start;
  std::vector<Clock> clocks(launched.size());
  std::vector<TaskPointer> tasks(launched.size());
  for (const GraphPlan::Node& planned : plan.nodes) {
    const Launched& node = launched[planned.index];
    Clock& clock = clocks[planned.index] = start;
    for (const size_t earlier : planned.after) {
      clock.join(clocks[earlier]);
    }
    if (const auto request = request_of(node, launch)) {
      Task& task = *(tasks[planned.index] = checker.queue_after(std::move(clock), *request));
      clock = task.moment.after;
      task.is_complete = node.ticket == 0;
      add_region(task.footprint, node.source, Use::Read);
      add_region(task.footprint, node.destination, Use::Write);
      if (node.type == preload::kAllocationNode) {
        task.fresh = {node.destination.address, node.destination.end()};
      }
    } else if (node.type == preload::kWaitNode) {
      clock.join(order.event(reinterpret_cast<Id>(planned.event)));
    } else if (node.type == preload::kRecordNode) {
      order.event(reinterpret_cast<Id>(planned.event)) = clock;
    } else if (node.type == preload::kHostNode) {
      // It can tell any thread, at a moment that is not seen.
      order.saw(kDriverThread, clock);
    }
    end.join(clock);
  }
  order.append(stream, end);
  return tasks;
}

}  // namespace gpufuzz::races
