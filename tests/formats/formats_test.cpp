#include "program/files.h"
#include "tests/backends/preload/fixture.h"
#include "tests/support/nights.h"

// Files that the release 2bbe526 wrote, and a worker of its protocol. Its result folders are in
// tests/harness/merge/format-1.
namespace gpufuzz::testing {
namespace {

using Format1 = Nights;

std::string fixture(const std::string& name) {
  return shell_quote(source_file("tests/formats/1/" + name));
}

TEST_F(Format1, ACorpusWithoutSignaturesReplaysAndKeepsANightGreen) {
  EXPECT_THAT(gpufuzz("replay " + fixture("corpus")).out,
              HasSubstr("2 cases replayed: 0 new failures, 0 passed"));
  const Night green = night("--seed 1 --cases 400 --corpus " + fixture("corpus") +
                            planted("early-release,scan-boundary"));
  EXPECT_EQ(green.status, 0) << green.out << green.err;
  ASSERT_EQ(green.findings(true).size(), 2);
  EXPECT_EQ(green.findings(true)[0]["note"], "A planted fault, \"quoted\"");
  EXPECT_THAT(gpufuzz("corpus list --corpus " + fixture("corpus")).out,
              HasSubstr(green.findings(true)[0]["id"].get<std::string>()));
}

TEST_F(Format1, AScheduleReplays) {
  std::filesystem::create_symlink(script_command("").front(), folder / "gpufuzz-cuda-script");
  EXPECT_EQ(
      gpufuzz("replay --runs 2 " + fixture("reduced.schedule"), stand_in_environment()).status, 1);
}

TEST_F(Format1, AWorkerRuns) {
  // That worker's folds lose NaN, which the family `extreme` rightly reports.
  EXPECT_EQ(night("--seed 1 --cases 30 --elements 8 --family dag,grad,lifetime --worker " +
                  shell_quote("python3 " + fixture("worker.py")))
                .status,
            0);
}

}  // namespace
}  // namespace gpufuzz::testing
