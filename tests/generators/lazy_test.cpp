#include <set>

#include "generators/case_source.h"
#include "generators/stress_plan.h"
#include "program/edit.h"
#include "program/print.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

Capabilities lazy_backend() {
  Capabilities backend = every_capability();
  backend.lazy = true;
  backend.measures = false;
  backend.streams = 1;
  backend.stress = backend.stress - StressModes{Stress::SmallHeap};
  return backend;
}

/// What a compiling worker keeps.
Block compiled_part(Block block) {
  erase_statements(block, is_stress);
  for_each<Input>(block, [](Input& input) { input.data.clear(); });
  return block;
}

TEST(Lazy, ItsCasesHaveCollectionsAtLaunchesAndNoHandles) {
  int aimed = 0;
  check_each_family(
      30,
      [&](const Case& each) {
        for_each<Collect>(each.program.statements, [&](auto& c) { aimed += c.launch ? 1 : 0; });
        return fit_stress(each.program, lazy_backend()) == each.program ? "" : "it does not fit";
      },
      {lazy_backend()});
  EXPECT_GT(aimed, 10);
}

TEST(Lazy, OtherBackendsCollectAtOnce) {
  const Program program = case_of("x = iota i32[2]\ncollect launch=3\noutput x\ndrop x").program;
  EXPECT_EQ(print_program(fit_stress(program, every_capability())),
            "x = iota i32[2] axis=0\ncollect\noutput x\ndrop x\n");
  EXPECT_EQ(print_program(fit_stress(program, lazy_backend())),
            "x = iota i32[2] axis=0\ncollect launch=3\noutput x\n");
}

TEST(Rounds, ChangeTheDataAndTheStressButNothingThatIsCompiled) {
  const CaseSource source({lazy_backend()}, 1);
  for (uint64_t index = 0; index < 30; ++index) {
    const GeneratedCase first = source(index);
    std::set<std::string> texts;
    for (uint64_t round = 0; round < 4; ++round) {
      const Program program = source.round_of(first, index, round).generated.program;
      EXPECT_EQ(compiled_part(program.statements),
                compiled_part(first.generated.program.statements));
      texts.insert(print_program(program));
    }
    EXPECT_GE(texts.size(), 3) << index;
  }
}

TEST(Rounds, OpByOpTheyAlsoChangeStreamsAndTransfersButNoKernel) {
  GeneratorOptions options{every_capability(), {"dag"}, kLifetimeStress};
  options.backend.op_by_op = true;
  options.backend.calls = {{"input", {"set", "pointer"}}, {"add", {"other"}}};
  const auto kernels_of = [](Block block) {
    for_each<Input>(block, [](Input& input) {
      input.placement.via.clear();
      input.placement.hints = input.placement.hints - Hints{Hint::Pinned, Hint::External};
    });
    for_each_statement(block, [](Statement& statement) {
      if (Placement* placement = placement_of(statement)) {
        placement->stream = 0;
      }
    });
    return print_program({{}, compiled_part(std::move(block))});
  };
  const CaseSource source(options, 1);
  for (uint64_t index = 0; index < 10; ++index) {
    const GeneratedCase first = source(index);
    std::set<int> streams;
    std::set<std::string> calls;
    std::set<bool> pinned;
    for (uint64_t round = 0; round < 80; ++round) {
      const Block block = source.round_of(first, index, round).generated.program.statements;
      ASSERT_EQ(kernels_of(block), kernels_of(first.generated.program.statements));
      const Input& input = *std::ranges::find_if(block, &Statement::is<Input>)->as<Input>();
      streams.insert(input.placement.stream);
      calls.insert(input.placement.via);
      pinned.insert(input.placement.hints.has(Hint::Pinned));
    }
    EXPECT_GT(streams.size(), 1) << index;
    EXPECT_EQ(calls.size(), 3) << index;
    EXPECT_EQ(pinned.size(), 2) << index;
  }
}

TEST(Rounds, ACampaignCountsThemAsExecutionsOfOneCase) {
  const Scratch folder;
  const std::string worker =
      altered_example(folder, R"("protocol": 1,)", R"("protocol": 1, "rounds": 5,)");
  ASSERT_EQ(run_gpufuzz(folder, {"--worker", worker, "--seed", "1", "--cases", "20"}).status, 0);
  const auto summary = read_summary(folder / "gpufuzz-out");
  EXPECT_EQ(summary["cases"], 20);
  EXPECT_EQ(summary["executions"], 100);
}

TEST(Rounds, OpByOpTheFirstCasesGetMoreOfThem) {
  const Scratch folder;
  const std::string worker = altered_example(folder, R"("protocol": 1,)",
                                             R"("protocol": 1, "rounds": 2, "op_by_op": True,)");
  ASSERT_EQ(run_gpufuzz(folder, {"--worker", worker, "--seed", "1", "--cases", "260", "--family",
                                 "dag", "--statements", "3", "--elements", "4"})
                .status,
            0);
  EXPECT_EQ(read_summary(folder / "gpufuzz-out")["executions"], 256 * 6 + 4 * 2);
}

}  // namespace
}  // namespace gpufuzz::testing
