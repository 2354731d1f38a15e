#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "generators/families.h"
#include "harness/run/runner.h"
#include "harness/run/target.h"
#include "tests/support/commands.h"

namespace gpufuzz::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Parses the lines that follow "gpufuzz 1", as the file t.case.
Case case_of(const std::string& lines);

/// The message of the InputError that `action` throws, or "" if it throws none.
std::string input_error_of(const std::function<void()>& action);

/// The first output of a case, under builtin's accuracy.
Array first_output(const std::string& lines);

/// Fewer than `wanted` if the family's cases are slow.
int affordable_cases(const Family& family, int wanted);

/// Checks a RapidCheck property, with a fixed seed, on `count` cases of each family. The property
/// returns what is wrong with a case, or "".
void check_each_family(int count, const std::function<std::string(const Case&)>& property,
                       const GeneratorOptions& options = {every_capability()});

/// A real worker of builtin:sim.
struct Sim {
  explicit Sim(const Names& faults = {});
  Verdict run(const Case& tried);

  Target target;
  std::unique_ptr<WorkerRunner> runner;
};

nlohmann::json read_summary(const std::string& folder);

/// The command of a worker that is the example with `from` replaced by `to`.
std::string altered_example(const Scratch& folder, const std::string& from, const std::string& to);

/// Why the backend cannot run here, or "".
std::string why_missing(const std::string& backend);

/// Checks for this exit status and one line on standard error that holds `cause`.
void expect_refusal(const Finished& finished, int status, const std::string& cause);

/// Fails with the fault early-release, and only with it.
constexpr const char* kEarlyRelease =
    "x = input i32[1025] seed=7\nstall 20ms\ny = add x x on s1\ndrop x\ncollect\n"
    "z = fill i32[1025] -1\noutput y z\n";

}  // namespace gpufuzz::testing
