#include "harness/run/output_pattern.h"

#include <gtest/gtest.h>

namespace gpufuzz::exec {
namespace {

bool fits(const std::vector<std::string>& calm, const std::string& output) {
  const OutputPattern pattern(calm);
  EXPECT_EQ(pattern.obstacle(), std::nullopt);
  return !pattern.difference(output);
}

TEST(OutputPattern, WhatNeverVariedMustStayExactly) {
  const std::vector<std::string> calm(3, "loss 0.250000 of 9007199254740993\n");
  EXPECT_TRUE(fits(calm, calm[0]));
  EXPECT_FALSE(fits(calm, "loss 0.250001 of 9007199254740993\n"));
  EXPECT_FALSE(fits(calm, "loss 0.250000 of 9007199254740992\n"));
  EXPECT_FALSE(fits(calm, calm[0] + "more\n"));
  EXPECT_FALSE(fits(calm, ""));
}

TEST(OutputPattern, LastDigitsMayVaryButNotTheFirst) {
  const std::vector<std::string> calm{"loss=2.500001 acc=0.91 n=5", "loss=2.500003 acc=0.91 n=5"};
  EXPECT_TRUE(fits(calm, "loss=2.499990 acc=0.92 n=5"));
  EXPECT_FALSE(fits(calm, "loss=2.510000 acc=0.91 n=5"));
  EXPECT_FALSE(fits(calm, "loss=2.500001 acc=0.95 n=5"));
  EXPECT_FALSE(fits(calm, "loss=2.500001 acc=0.91 n=6"));
  EXPECT_FALSE(fits(calm, "loss=nan acc=0.91 n=5"));
}

TEST(OutputPattern, AMeasurementMayBeAnyNumberButMustBeOne) {
  const std::vector<std::string> calm{"speed 10.5 sum 3", "speed 14.0 sum 3"};
  EXPECT_TRUE(fits(calm, "speed  900.1 sum 3"));
  EXPECT_FALSE(fits(calm, "speed inf sum 3"));
  EXPECT_FALSE(fits(calm, "speed 10.5 sum 4"));
}

TEST(OutputPattern, TimingsAreFreeEvenIfTheyAgreed) {
  const std::vector<std::string> calm(3, "[14:05:59] got 8 in 0.1s (20 it/s), step_time: 3\n");
  EXPECT_TRUE(fits(calm, "[15:00:00] got 8 in 2.4s (1.5 it/s), step_time: 70\n"));
  EXPECT_FALSE(fits(calm, "[14:05:59] got 9 in 0.1s (20 it/s), step_time: 3\n"));
}

TEST(OutputPattern, ALabelThatIsSpeltLikeAUnitFreesNothing) {
  for (const std::string rest : {" min=0.1", ",min=0.1", " min: 0.1", " min 0.1", " min = 0.1",
                                 " s=3", " ms=4", " second=2"}) {
    EXPECT_FALSE(fits({"mean=0.5" + rest}, "mean=0.6" + rest)) << rest;
  }
  EXPECT_TRUE(fits({"done in 2 min"}, "done in 3 min"));
  EXPECT_TRUE(fits({"after 1 min 30 s"}, "after 2 min 5 s"));
  EXPECT_TRUE(fits({"12 ms 345 tokens"}, "17 ms 345 tokens"));
}

TEST(OutputPattern, ItSaysWhatItIgnores) {
  const OutputPattern pattern({"sum 3\nstep 1 in 2ms\nstep 2 in 4ms\nspeed 10 to a1\nsome more\n",
                               "sum 3\nstep 1 in 2ms\nstep 2 in 4ms\nspeed 14 to b\nsome\n"});
  EXPECT_EQ(
      pattern.ignored(),
      (std::vector<std::string>{"step 1 in [[2]]ms", "speed [[10]] to [[a1]]", "[[some more]]"}));
}

TEST(OutputPattern, NamesThatVaryLeaveTheRestOfTheirLineFixed) {
  const std::vector<std::string> calm{"wrote /tmp/ab1 ok", "wrote /tmp/x7y ok"};
  EXPECT_TRUE(fits(calm, "wrote /tmp/zzz ok"));
  EXPECT_FALSE(fits(calm, "wrote /tmp/zzz badly"));
}

TEST(OutputPattern, LinesMayChangePlacesOnlyIfTheyDidWhenCalm) {
  EXPECT_TRUE(fits({"a\nb\nc\n", "b\na\nc\n"}, "c\nb\na\n"));
  EXPECT_FALSE(fits({"a\nb\nc\n", "b\na\nc\n"}, "c\nb\nb\n"));
  EXPECT_FALSE(fits({"a\nb\n", "a\nb\n"}, "b\na\n"));
}

TEST(OutputPattern, SaysWhenNothingIsLeftToCompare) {
  EXPECT_TRUE(OutputPattern({"a\n", "a\nb\n"}).obstacle());
  EXPECT_TRUE(OutputPattern({"0.31\n", "0.77\n"}).obstacle());
  EXPECT_FALSE(OutputPattern({"", ""}).obstacle());
}

}  // namespace
}  // namespace gpufuzz::exec
