#include <gmock/gmock.h>

#include "program/files.h"
#include "reports/summary.h"
#include "tests/support/cases.h"
#include "tests/support/commands.h"

namespace gpufuzz::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Finished campaign(const Scratch& folder, const std::string& fault, Names flags) {
  flags.insert(flags.end(),
               {"--backend", "builtin:sim", "--races", "--fault", fault, "--jobs", "1"});
  return run_gpufuzz(folder, flags);
}

TEST(RaceCampaign, ACorrectRuntimeShowsNoRace) {
  const Scratch folder;
  const Finished ran = campaign(folder, "none", {"--seed", "1", "--cases", "1500"});
  EXPECT_EQ(ran.status, 0) << ran.out;
}

TEST(RaceCampaign, RacesAreFoundAndReducedWithoutAnyStallOrPoison) {
  for (const auto& [fault, hazard] : {std::pair{"early-release", "a write comes too early"},
                                      {"missing-wait", "a read comes too early"},
                                      {"evict-in-flight", "a write comes too early"},
                                      {"pinned-reuse", "too early"}}) {
    SCOPED_TRACE(fault);
    const Scratch folder;
    ASSERT_EQ(campaign(folder, fault,
                       {"--seed", "1", "--cases", "3000", "--max-findings", "1", "--stress",
                        "tiny-nursery,early-release,evict"})
                  .status,
              1);
    const Finding finding = load_summary(folder / "gpufuzz-out").findings.at(0);
    EXPECT_EQ(finding.kind, Kind::Race);
    EXPECT_THAT(finding.signature, HasSubstr(hazard));
    EXPECT_LE(finding.statements, 6);
    EXPECT_EQ(finding.fails, finding.runs);
    EXPECT_THAT(read_text_file(folder / "gpufuzz-out/summary.md"), HasSubstr("First: "));
    // The case's header asks for the checker.
    const std::string reduced = folder / "gpufuzz-out/" + finding.reduced.string();
    EXPECT_EQ(run_gpufuzz(folder, {"replay", reduced}).status, 1);
    EXPECT_EQ(run_gpufuzz(folder, {"replay", reduced, "--fault", "none"}).status, 0);
  }
}

TEST(RaceCampaign, AKnownRaceIsGreenAndDoesNotExcuseAnotherBugsRace) {
  const Scratch folder;
  ASSERT_EQ(campaign(folder, "early-release", {"--seed", "1", "--cases", "60"}).status, 1);
  const std::string id = load_summary(folder / "gpufuzz-out").findings.at(0).id;
  ASSERT_EQ(run_gpufuzz(folder, {"corpus", "add", id, "--corpus", "known"}).status, 0);
  const Names night{"--seed", "2", "--cases", "150", "--corpus", "known"};
  const Finished second = campaign(folder, "early-release", night);
  EXPECT_EQ(second.status, 0) << second.out;
  const Finished third = campaign(folder, "early-release,missing-wait", night);
  EXPECT_EQ(third.status, 1);
  EXPECT_THAT(third.out, ::testing::ContainsRegex("FOUND race-[0-9a-f]+: a read comes too early"));
}

TEST(RaceCampaign, ABugThatIsKnownByItsWrongValuesIsKnownAsARaceToo) {
  const Scratch folder;
  const Finished night = campaign(
      folder, "missing-wait", {"--seed", "3", "--cases", "100", "--corpus", source_file("corpus")});
  EXPECT_EQ(night.status, 0) << night.out;
  EXPECT_THAT(night.out, Not(HasSubstr("UNEXPECTED PASS")));
}

TEST(RaceCampaign, ReducingFindsARaceThatGivesNoWrongValue) {
  const Scratch folder;
  const std::string file = folder.write("quiet.case", R"(gpufuzz 1
backend builtin:sim
fault missing-wait
races = input i32[64] seed=1
a = neg races
b = add a a on s1
c = mul b b on s1
output c
)");
  EXPECT_EQ(run_gpufuzz(folder, {"replay", file}).status, 0);
  const Finished reduced = run_gpufuzz(folder, {"--reduce", file, "--races"});
  EXPECT_THAT(reduced.out, HasSubstr("a read comes too early"));
  EXPECT_THAT(reduced.out, HasSubstr("3 statements"));
}

TEST(RaceCampaign, AWorkerWithoutAGpuIsRefused) {
  const Scratch folder;
  const std::string worker = "python3 " + source_file("backends/example/worker.py");
  const Finished refused = run_gpufuzz(folder, {"--worker", worker, "--races", "--cases", "1"});
  // Without the race checker, it is the environment that fails.
  EXPECT_THAT(refused.status, ::testing::AnyOf(2, 3));
  EXPECT_THAT(refused.err, ::testing::ContainsRegex("nothing to check|cannot be checked"));
}

}  // namespace
}  // namespace gpufuzz::testing
