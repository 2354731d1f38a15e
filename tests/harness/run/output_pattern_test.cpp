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
