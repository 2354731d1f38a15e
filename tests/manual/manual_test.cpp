#include "program/files.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// The manual and the commands as a user has them, in an installation.
class Manual : public ::testing::Test {
 protected:
  void SetUp() override {
    const Finished installed = run_command(
        prefix, {GPUFUZZ_CMAKE, "--install", companion_file("."), "--prefix", prefix.path()});
    ASSERT_EQ(installed.status, 0) << installed.err;
  }

  Scratch prefix;
};

TEST_F(Manual, HasNoDeadLink) {
  const Finished checked = run_command(
      prefix, {"python3", source_file("tests/manual/dead_links.py"), "share/doc/gpufuzz"});
  EXPECT_THAT(checked.out, ::testing::MatchesRegex("[0-9]{3,} links\n")) << checked.err;
}

/// The README puts a prompt before each command that needs neither a GPU nor a runtime.
TEST_F(Manual, TheCommandsOfTheReadmeRun) {
  const Scratch folder;
  const Environment installed{{"PATH", prefix / "bin:" + variable_in({}, "PATH")}, {"GPUFUZZ", ""}};
  const std::string readme = read_text_file(source_file("README.md"));
  int commands = 0;
  for (const std::string_view line : split(readme, '\n')) {
    if (trim(line).starts_with("$ ")) {
      const Finished ran =
          run_command(folder, {"bash", "-c", std::string(trim(line).substr(2))}, installed);
      EXPECT_LE(ran.status, 1) << line << "\n" << ran.out << ran.err;
      ++commands;
    }
  }
  EXPECT_GE(commands, 3);
}

}  // namespace
}  // namespace gpufuzz::testing
