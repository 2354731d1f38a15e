#include "backends/preload/races/graphs.h"

#include <gtest/gtest.h>

namespace gpufuzz::races {
namespace {

/// What a GraphNode points to here.
struct FakeNode {
  std::vector<FakeNode*> after;
};

preload::Result dependencies_of(FakeNode* node, FakeNode** found, void* /*edges*/, size_t* count) {
  *count = node->after.size();
  if (found != nullptr) {
    std::ranges::copy(node->after, found);
  }
  return preload::kSuccess;
}

Launched memset_node(FakeNode& node) {
  return {.node = reinterpret_cast<preload::GraphNode>(&node),
          .type = preload::kMemsetNode,
          .destination = {4096, 4}};
}

size_t races_among(const std::vector<Launched>& launched, bool is_flat = true) {
  preload::Driver driver{};
  driver.node_dependencies.address = reinterpret_cast<void*>(&dependencies_of);
  Checker checker;
  Shadow shadow;
  const GraphPlan plan = plan_graph(launched, is_flat, driver);
  queue_graph(checker, 1, {}, {}, plan, launched);
  queue_graph(checker, 1, {}, {}, plan, launched);
  size_t races = 0;
  for (const TaskPointer& task : checker.take_ready()) {
    races += shadow.check(task).size();
  }
  return races;
}

TEST(RaceGraphs, BranchesRaceWithEachOtherButNotWithTheNextLaunch) {
  FakeNode root;
  FakeNode left{{&root}};
  FakeNode right{{&root}};
  const std::vector launched{memset_node(root), memset_node(left), memset_node(right)};
  EXPECT_EQ(races_among(launched), 2);
  EXPECT_EQ(races_among(launched, false), 0);
}

TEST(RaceGraphs, OrderPassesThroughNodesThatTheDriverLeavesOutOrNamesLate) {
  FakeNode first;
  FakeNode left_out{{&first}};
  FakeNode last{{&left_out}};
  EXPECT_EQ(races_among({memset_node(last), memset_node(first)}), 0);
}

}  // namespace
}  // namespace gpufuzz::races
