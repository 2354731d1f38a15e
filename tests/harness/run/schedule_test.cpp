#include "harness/run/schedule.h"

#include <gmock/gmock.h>

#include "program/files.h"

namespace gpufuzz::exec {
namespace {

std::string schedule_error(const std::string& text) {
  try {
    parse_schedule(text, "s");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Schedule, SurvivesBeingWrittenAndRead) {
  const Schedule schedule{
      {{"python3", "-c", "a = 1\r\nprint('#', \"\\x{41}\")", "", "\xc2\xa0\xff"},
       "/",
       Compare::Status,
       Duration(1500),
       4ULL << 30},
      {StallRule{50'000, true, 1, 2, 3},
       StallRule{.microseconds = 300, .until_blocked = false, .percent = 30, .seed = 7},
       PoisonRule{preload::kFiniteMarker, 2, 9}, Shortage{Stress::Evict, 1000},
       Shortage{Stress::FailAlloc, 3}, Shortage{Stress::SmallHeap, 1 << 20}}};
  const std::string text = normalise_text(format_schedule(schedule));
  EXPECT_TRUE(is_schedule_text(text));
  EXPECT_EQ(parse_schedule(text, "s"), schedule) << text;
}

TEST(Schedule, ToleratesWhatPeopleType) {
  const Schedule schedule = parse_schedule(
      "# mine\n\n GPUFUZZ-SCHEDULE\t1 # first\nStall  2 MS\tStream 1 # late\ncommand A 'b c'", "s");
  EXPECT_EQ(schedule.setup.command, (std::vector<std::string>{"A", "b c"}));
  EXPECT_EQ(schedule.actions,
            (Actions{StallRule{.microseconds = 2000, .until_blocked = false, .stream = 1}}));
}

TEST(Schedule, IsToldFromACase) { EXPECT_FALSE(is_schedule_text("gpufuzz 1\n")); }

TEST(Schedule, AnErrorNamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"stall", "the line ends where a duration"},
      {"stall 20", "at most 500ms"},
      {"stall 0ms", "above 0"},
      {"stall 1ms launch -1", "the launch must be a whole number"},
      {"stall 1ms launch 1 launch 2", "'launch' is given twice"},
      {"stall 1ms chance 0.3", "is not a chance"},
      {"stall 1ms chance 5% launch 2", "not both"},
      {"stall 1ms forever", "unknown option 'forever'"},
      {"poison zero", "choose from finite, nan"},
      {"poison nan from 3 to 2", "comes after the last"},
      {"fail-alloc 0", "from 1"},
      {"evict 1MiB 2MiB", "unexpected '2mib'"},
      {"command again", "at most one 'command'"},
      {"directory /no/such/folder", "is not a folder here"},
      {"directory '\\x{zz}'", "is not a byte"},
      {"hold 1ms", "unknown statement 'hold'"}};
  for (const auto& [line, cause] : mistakes) {
    EXPECT_THAT(schedule_error("gpufuzz-schedule 1\ncommand x\n" + line),
                ::testing::AllOf(::testing::StartsWith("s:3: "), ::testing::HasSubstr(cause)));
  }
  EXPECT_THAT(schedule_error("gpufuzz-schedule 2"), ::testing::HasSubstr("version 1, not 2"));
  EXPECT_THAT(schedule_error("gpufuzz-schedule 1"), ::testing::HasSubstr("has no command"));
}

}  // namespace
}  // namespace gpufuzz::exec
