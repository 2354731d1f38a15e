#include <gmock/gmock.h>

#include <regex>
#include <thread>

#include "backends/preload/race_checker.h"
#include "program/files.h"
#include "tests/backends/preload/fixture.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

using ::testing::AllOf;
using ::testing::UnorderedElementsAre;

constexpr const char* kOverwrite = "test_hazards.py::test_overwrite[racy]";
constexpr const char* kRefill = "test_hazards.py::TestStaging::test_refill[racy]";

Names matches_of(const std::string& text, const char* pattern) {
  const std::regex wanted(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), wanted, 1),
          std::sregex_token_iterator()};
}

Names failed_tests(const Finished& run) { return matches_of(run.out, "\nFAILED (\\S+::\\S+)"); }

class Pytest : public OnEachDriver {
 protected:
  void SetUp() override {
    OnEachDriver::SetUp();
    if (run_command(folder, {python_program(), "-c", "import pytest"}).status != 0) {
      GTEST_SKIP() << python_program() << " has no pytest";
    }
    for (const char* name : {"words.py", "test_hazards.py"}) {
      folder.write(name, read_text_file(source_file("tests/harness/suite/") + name));
    }
  }

  Environment environment(Environment more = {}) const {
    more.merge(driver_environment());
    more.merge(Environment{{"PYTHONPATH", companion_file("python")},
                           {"PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1"},
                           {"PYTEST_PLUGINS", "gpufuzz.pytest_plugin"}});
    return more;
  }

  Finished pytest(Names arguments, const Environment& more = {}) {
    arguments.insert(arguments.begin(), {python_program(), "-m", "pytest"});
    return run_command(folder, arguments, environment(more));
  }

  /// Runs a file that has the driver's functions and these lines.
  Finished stress(const std::string& lines) {
    folder.write("test_own.py", "import os, time, pytest\nfrom words import *\n" + lines);
    return pytest({"--gpufuzz", "--gpufuzz-no-checker", "test_own.py"});
  }
};
GPUFUZZ_ON_EACH_DRIVER(Pytest);

class PytestChecked : public Pytest {
 protected:
  void SetUp() override {
    Pytest::SetUp();
    if (!find_companion("libgpufuzz-races.so")) {
      GTEST_SKIP() << "this was built without the race checker, for lack of nvcc or its headers";
    }
    if (GetParam() == "Gpu" && !IsSkipped()) {
      static const Finished probe = pytest({"--gpufuzz", "--gpufuzz-out=probe", "-k", "careful"});
      if (probe.out.find("checked for races") == std::string::npos) {
        GTEST_SKIP() << probe.out;
      }
    }
  }
};
GPUFUZZ_ON_EACH_DRIVER(PytestChecked);

TEST_P(PytestChecked, ARaceFailsItsTestAloneWithBothAccessesAndALineThatReplaysIt) {
  const Finished run = pytest({"--gpufuzz"});
  EXPECT_EQ(run.status, 1) << run.out << run.err;
  EXPECT_THAT(failed_tests(run), ElementsAre(kOverwrite, kRefill));
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("First: a copy on stream 2 reads (launch 0"),
                    HasSubstr("Then: a memset on stream 1 writes (launch 1"),
                    HasSubstr("the test fails with assert 0 == 7"),
                    HasSubstr("the test fails with assert 0 == 5"), Not(HasSubstr("_pytest")),
                    HasSubstr("6 tests checked for races\n1 test without work on the GPU")));
  const auto summary = read_summary(folder / "gpufuzz-out");
  EXPECT_EQ(summary["findings"].size(), 2);
  // Each racy test runs twice more, with its stall and without.
  EXPECT_EQ(summary["executions"], 7 + 2 * 2);
  EXPECT_TRUE(exists(folder.path() / "gpufuzz-out/report.html"));

  const std::string line = matches_of(run.out, "Replay it with: (.*)").at(0);
  EXPECT_THAT(failed_tests(run_command(folder, {"sh", "-c", line}, environment())),
              ElementsAre(kOverwrite));
  const Finished replay = run_command(
      folder, {"sh", "-c", summary["findings"][0]["replay"]},
      environment({{"PYTEST_ADDOPTS", "--gpufuzz"},
                   {"PATH", companion_file(".").string() + ":" + variable_in({}, "PATH")}}));
  EXPECT_EQ(replay.status, 1) << replay.out << replay.err;
  EXPECT_THAT(replay.out, HasSubstr(summary["findings"][0]["id"]));
}

TEST_P(PytestChecked, AMarkerOrACorpusAcceptsARaceAndNoOther) {
  const Names ids = matches_of(pytest({"--gpufuzz"}).out, "\nnew (\\S+)");
  ASSERT_EQ(ids.size(), 2);
  const Finished added =
      run_gpufuzz(folder, {"corpus", "add", ids[0], "--corpus", "known"}, environment());
  ASSERT_EQ(added.status, 0) << added.out << added.err;
  EXPECT_THAT(failed_tests(pytest({"--gpufuzz", "--gpufuzz-corpus=known"})), ElementsAre(kRefill));

  const auto marked = [&](const std::string& marker) {
    folder.write(
        "conftest.py",
        "import pytest\ndef pytest_itemcollected(item):\n    item.add_marker(pytest.mark." +
            marker + ")\n");
    return pytest({"--gpufuzz", "--strict-markers"});
  };
  const Finished one = marked("gpufuzz_known('" + ids[1] + "')");
  EXPECT_THAT(failed_tests(one), ElementsAre(kOverwrite));
  EXPECT_THAT(one.out, HasSubstr("known " + ids[1]));
  EXPECT_EQ(marked("gpufuzz_known('" + join(ids, "', '") + "')").status, 0);
  const Finished skipped = marked("gpufuzz_skip");
  EXPECT_EQ(skipped.status, 3);
  EXPECT_THAT(skipped.out, AllOf(HasSubstr("7 passed"), HasSubstr("nothing was tested")));
}

TEST_P(PytestChecked, XdistsWorkersShareOneResultFolder) {
  if (run_command(folder, {python_program(), "-c", "import xdist"}).status != 0) {
    GTEST_SKIP() << python_program() << " has no pytest-xdist";
  }
  const Finished run = pytest({"--gpufuzz", "-p", "xdist.plugin", "-n", "2"});
  EXPECT_THAT(failed_tests(run), UnorderedElementsAre(kOverwrite, kRefill)) << run.out << run.err;
  EXPECT_EQ(read_summary(folder / "gpufuzz-out")["cases"], 6);
  EXPECT_EQ(read_summary(folder / "gpufuzz-out")["findings"].size(), 2);
}

TEST_P(PytestChecked, ACheckerThatCannotAttachLeavesTheStress) {
  const Finished run =
      pytest({"--gpufuzz"}, {{"GPUFUZZ_SANITIZER", folder.write("libsanitizer-public.so", "")}});
  EXPECT_THAT(failed_tests(run), ElementsAre(kOverwrite, kRefill)) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("tests were stressed and not checked, because"));
}

TEST_P(Pytest, WithoutTheCheckerOnlyTestsWithStreamsOrPinnedMemoryAreRerun) {
  const Finished run = pytest({"--gpufuzz", "--gpufuzz-no-checker", "--rootdir=.."});
  EXPECT_THAT(failed_tests(run), ElementsAre(kOverwrite, kRefill)) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("--gpufuzz-no-checker " + shell_quote(kOverwrite)));
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("stream 2 launch 0 until-blocked\n  must be late"),
                    HasSubstr("4 tests rerun under stalls and poison\n2 tests not rerun")));
}

TEST_P(Pytest, PoisonShowsAReadOfFreshMemory) {
  const Finished run = stress(R"(
def test_fresh():
    fill(allocate(), 1, stream())
    assert read(allocate(1 << 22)) not in (0x7FFA5A5A, 0x5A5A5A5A)
)");
  EXPECT_THAT(run.out, HasSubstr("is read before it is written")) << run.err;
  EXPECT_EQ(run.status, 1);
}

TEST_P(Pytest, ATestThatFailsByItselfOrWhenRepeatedIsNoFinding) {
  const Finished run = stress(R"(
runs = []
def work():
    fill(allocate(), 1, stream())
    fill(allocate(), 1, stream())
def test_once():
    work()
    runs.append(1)
    assert len(runs) == 1
def test_broken():
    work()
    assert 1 == 2
@pytest.mark.xfail
def test_expected():
    test_broken()
)");
  EXPECT_THAT(failed_tests(run), ElementsAre("test_own.py::test_broken"));
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("1 test not judged"), HasSubstr("2 tests not rerun, for failing"),
                    HasSubstr("1 xfailed"), HasSubstr("0 new findings")));
}

TEST_P(Pytest, AMarkerCapsWhatOneTestAllocates) {
  const Finished run = stress(R"(
def test_before():
    fill(allocate(4 << 20), 1, stream())
@pytest.mark.gpufuzz_memory("1MiB")
@pytest.mark.parametrize("size", [1 << 20, 2 << 20])
def test_capped(size):
    allocate(size)
@pytest.mark.gpufuzz_memory("plenty")
def test_misspelt():
    pass
def test_after():
    allocate(4 << 20)
)");
  EXPECT_THAT(failed_tests(run),
              ElementsAre("test_own.py::test_capped[2097152]", "test_own.py::test_misspelt"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("The cap of 1MiB refused 1 allocation"),
                             HasSubstr("gpufuzz_memory: 'plenty'")));
}

TEST_P(Pytest, ARunThatNeverTouchesCudaFailsAndSaysSo) {
  const Finished run = pytest({"--gpufuzz", "-k", "on_the_host"});
  EXPECT_EQ(run.status, 3);
  EXPECT_THAT(run.out, AllOf(HasSubstr("no test touched CUDA"), HasSubstr("1 passed")));
}

TEST_P(Pytest, AProcessThatDiesIsOnRecord) {
  EXPECT_EQ(stress("def test_dies():\n    os._exit(9)\n").status, 9);
  // gpufuzz outlives pytest by a moment.
  for (int wait = 0; wait < 500 && read_summary(folder / "gpufuzz-out")["state"] == "running";
       ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_THAT(read_summary(folder / "gpufuzz-out")["error"],
              HasSubstr("middle of test_own.py::test_dies"));
}

TEST_P(Pytest, WithoutTheFlagOrATestToRunNothingIsLoadedOrWritten) {
  folder.write("test_idle.py", R"(import ctypes, sys
def test_idle():
    assert sorted(m for m in sys.modules if m.startswith("gpufuzz")) == ["gpufuzz", "gpufuzz.pytest_plugin"]
    assert not hasattr(ctypes.CDLL(None), "gpufuzz_stall")
)");
  EXPECT_EQ(pytest({}).status, 0);
  EXPECT_EQ(pytest({"--gpufuzz", "--collect-only"}).status, 0);
  EXPECT_FALSE(exists(folder.path() / "gpufuzz-out"));
}

TEST_P(Pytest, BadUsageStopsTheRunBeforeItsFirstTest) {
  const Finished missing = pytest({"--gpufuzz", "--gpufuzz-corpus=nowhere"});
  EXPECT_EQ(missing.status, 4);
  EXPECT_THAT(missing.err, HasSubstr("nowhere"));
  const Finished embedded = run_command(
      folder,
      {python_program(), "-c", "import pytest; raise SystemExit(pytest.main(['--gpufuzz']))"},
      environment());
  EXPECT_EQ(embedded.status, 4);
  EXPECT_THAT(embedded.err, HasSubstr("start that with LD_PRELOAD="));
}

}  // namespace
}  // namespace gpufuzz::testing
