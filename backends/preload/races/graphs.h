#pragma once

// The order among the nodes of a graph.

#include <span>

#include "backends/preload/races/sanitizer.h"
#include "backends/races/checker.h"

namespace gpufuzz::races {

struct GraphPlan {
  struct Node {
    size_t index = 0;           ///< Among the launched nodes.
    std::vector<size_t> after;  ///< Likewise.
    preload::Event event = nullptr;
  };

  std::vector<preload::GraphNode> handles;  ///< Of the launched nodes, to tell if it still holds.
  std::vector<Node> nodes;                  ///< Each comes after those that it depends on.
  /// The real order is unknown, so each node is taken to follow the one before it.
  bool is_chained = false;
};

struct GraphTraits {
  bool has_host_nodes = false;
  bool is_flat = true;  ///< It has no nodes that hold graphs or wait in ways of their own.
  /// The device launches a conditional node's kernels itself, in grids that nobody is told of.
  bool has_conditional_nodes = false;
  size_t nodes = 0;  ///< With those of the graphs in it.

  /// How many numbers the ids of its grids may span, or 0 if its kernels cannot be followed.
  uint32_t grids() const;
};

GraphTraits traits_of(preload::Graph graph, const preload::Driver& driver);

GraphPlan plan_graph(std::span<const Launched> launched, bool is_flat,
                     const preload::Driver& driver);

/// Queues a task for each node that touches memory, and returns those by the nodes' indices. Tasks
/// of kernels with tickets are left incomplete.
std::vector<TaskPointer> queue_graph(Checker& checker, Id thread, const StreamName& stream,
                                     const Request& launch, const GraphPlan& plan,
                                     std::span<const Launched> launched);

}  // namespace gpufuzz::races
