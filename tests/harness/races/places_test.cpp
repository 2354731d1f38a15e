#include "harness/races/places.h"

#include <gmock/gmock.h>

#include "harness/races/race_text.h"
#include "tests/support/commands.h"

namespace gpufuzz::exec {
namespace {

using ::testing::HasSubstr;

races::Origin in_loader(int line) {
  return {"_ZN2at6native4fillIfEEvPT_",
          "Stack (most recent call first):\n"
          "  File \"/env/lib/python3.12/site-packages/torch/_tensor.py\", line 9 in to\n"
          "  File \"loader.py\", line " +
              std::to_string(line) +
              " in __iter__\n"
              "  File \"/env/lib/python3.12/contextlib.py\", line 3 in inner\n"
              "  File \"train.py\", line 4 in <module>\n",
          "/usr/lib/libcuda.so.1\t0x10\tcuLaunchKernel\n"
          "/env/site-packages/torch/lib/libtorch_cuda.so\t0x20\t_ZN2at6native5copy_Ev\n"};
}

TEST(RacePlaces, LeadWithTheOwnFramesAndKeepTheirIdentityWhenLinesMove) {
  const testing::Scratch folder;
  folder.write("loader.py", "def __iter__():\n    x = x.to(device)\n    y = y.to(device)\n");
  const Place place = place_of(in_loader(2), folder.path());
  EXPECT_THAT(place.own, ::testing::ElementsAre(HasSubstr("loader.py"), "  x = x.to(device)",
                                                HasSubstr("train.py")));
  EXPECT_THAT(place.through, ::testing::ElementsAre("at::native::copy_ (libtorch_cuda.so)",
                                                    HasSubstr("_tensor.py")));
  EXPECT_EQ(place.label, "loader.py:2");
  EXPECT_NE(place_of(in_loader(3), folder.path()).identity, place.identity);
  folder.write("loader.py", "import os\r\ndef __iter__():\r\n\tx = x.to(device)\r\n");
  EXPECT_EQ(place_of(in_loader(3), folder.path()).identity, place.identity);
}

TEST(RacePlaces, AThreadWithoutOwnFramesIsKnownByTheFrameworksFunction) {
  races::Origin backward = in_loader(1);
  backward.python_stack.clear();
  EXPECT_EQ(place_of(backward, "").identity, "at::native::copy_");
  backward.native_stack.clear();
  EXPECT_EQ(place_of(backward, "").identity, "at::native::fill");
}

TEST(RaceText, AdvisesRecordStreamOnlyWhereABlockMayHaveBeenReused) {
  const races::Step on_side{.origin = in_loader(1), .stream = 1};
  const races::Step on_default{.origin = in_loader(2), .stream = 0};
  races::Race race{{on_side, races::Use::Read}, {on_default, races::Use::Write}};
  race.producer = on_default;
  EXPECT_THAT(describe_race(race, ""), HasSubstr("record_stream() on that tensor, with stream 1"));
  std::swap(race.first.use, race.second.use);
  EXPECT_THAT(
      describe_race(race, ""),
      ::testing::AllOf(HasSubstr("wait_stream"), ::testing::Not(HasSubstr("record_stream"))));
}

}  // namespace
}  // namespace gpufuzz::exec
