#include "program/memory_needs.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

std::optional<Kind> kind_when_out_of_memory(const std::string& stress, MemoryModel model) {
  Capabilities backend = every_capability();
  backend.memory = model;
  // The live set is 300 bytes, and no statement touches more than 200.
  const Trial trial(
      case_of(stress + "\nx = input u8[100] seed=1\ny = add x x\nz = add y y\noutput z"), backend);
  return judge(trial, 0, {.report = {.status = Report::Status::OutOfMemory}}, backend).kind;
}

TEST(Verdict, OutOfMemoryIsAFindingOnlyAgainstTheContract) {
  EXPECT_EQ(kind_when_out_of_memory("cap 610", {Contract::FailsCleanly, 10}), Kind::Oom);
  EXPECT_EQ(kind_when_out_of_memory("cap 609", {Contract::FailsCleanly, 10}), std::nullopt);
  EXPECT_EQ(kind_when_out_of_memory("cap 599", {Contract::Collects}), std::nullopt);
  EXPECT_EQ(kind_when_out_of_memory("cap 200", {Contract::Evicts}), Kind::Oom);
  EXPECT_EQ(kind_when_out_of_memory("cap 199", {Contract::Evicts}), std::nullopt);
  EXPECT_EQ(kind_when_out_of_memory("", {Contract::FailsCleanly}), Kind::Oom);
  EXPECT_EQ(kind_when_out_of_memory("fail-alloc", {Contract::Evicts}), std::nullopt);
  EXPECT_EQ(kind_when_out_of_memory("heap 1KiB", {Contract::Evicts}), std::nullopt);
}

TEST(Verdict, ACallThatNeedsWorkArraysIsGivenRoomForThem) {
  const MemoryModel model{.contract = Contract::Collects, .call_arrays = 2};
  const auto sufficient = [&](const std::string& via) {
    const Case read = case_of("x = input u8[100] seed=1\ny = scan x" + via + "\noutput y");
    return sufficient_cap(read.program, model);
  };
  EXPECT_EQ(sufficient(""), 2 * 200);
  EXPECT_EQ(sufficient(" via=other"), 2 * (200 + 2 * 800));
}

TEST(Verdict, RunningOutOfMemoryKeepsTheMemoryAfterEachPass) {
  const Capabilities backend = every_capability();
  const Trial trial(case_of("x = fill u8[] 0\ny = loop 10 p=x {\nyield p\n}\noutput y"), backend);
  const Verdict verdict = judge(
      trial, 0, {.report = {.status = Report::Status::OutOfMemory, .memory = {1, 2, 3}}}, backend);
  EXPECT_EQ(verdict.kind, Kind::Oom);
  EXPECT_THAT(verdict.memory, ElementsAre(1, 2, 3));
}

std::optional<Kind> kind_with_samples(std::vector<uint64_t> memory,
                                      Report::Status status = Report::Status::Done) {
  const Capabilities backend = every_capability();
  const Trial trial(
      case_of("heap 1KiB\nx = fill u8[] 0\ny = loop 10 p=x {\nmeasure\nyield p\n}\noutput y"),
      backend);
  return judge(trial, 0,
               {.report = {.status = status, .memory = std::move(memory)}, .outputs = {0}}, backend)
      .kind;
}

TEST(Verdict, ALeakIsGrowthThatGoesOn) {
  EXPECT_EQ(kind_with_samples({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), Kind::Leak);
  EXPECT_EQ(kind_with_samples({0, 1, 2, 3, 4, 5}, Report::Status::OutOfMemory), Kind::Leak);
  EXPECT_EQ(kind_with_samples({0, 1, 2, 3, 3, 3, 3, 3, 3, 3}), std::nullopt);
  EXPECT_EQ(kind_with_samples({0, 1, 1, 1, 1, 1, 5, 5, 5, 5}), std::nullopt);
  EXPECT_EQ(kind_with_samples({0, 1, 2, 3, 1, 2, 3, 1, 2, 4}), std::nullopt);
}

TEST(Verdict, ShortOutputsAreAnError) {
  const Capabilities backend = every_capability();
  EXPECT_EQ(
      judge(Trial(case_of("x = fill i32[] 0\noutput x"), backend), 0, {.outputs = {0}}, backend)
          .kind,
      Kind::Error);
}

TEST(Trial, RepeatedRunsAlternateTheDataSets) {
  Sim sim;
  const Trial trial(case_of("x = input i32[] values=[1] | values=[2]\noutput x"),
                    sim.target.capabilities());
  for (const int run : {0, 1, 2}) {
    EXPECT_THAT(trial.expected(run)[0].array->integers, ElementsAre(1 + run % 2));
    EXPECT_FALSE(sim.runner->run(trial, {.run = static_cast<uint64_t>(run)}).kind);
  }
}

}  // namespace
}  // namespace gpufuzz::testing
