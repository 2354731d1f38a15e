#include "program/text.h"

#include <gmock/gmock.h>

#include "program/error.h"
#include "program/files.h"
#include "tests/support/commands.h"

namespace gpufuzz::testing {
namespace {

TEST(Text, SizesAndDurationsReadInAnyUnitAndPrintExactly) {
  EXPECT_EQ(parse_size("4kib"), 4096);
  EXPECT_EQ(parse_size("1.5 GB"), 1500'000'000);
  EXPECT_EQ(format_size(4097), "4097B");
  EXPECT_EQ(format_size(3 << 20), "3MiB");
  EXPECT_EQ(parse_duration("2"), std::chrono::seconds(2));
  EXPECT_EQ(format_duration(parse_duration("1.5ms")), "1500us");
  EXPECT_THROW(parse_size("-1KiB"), InputError);
  EXPECT_THROW(parse_duration("soon"), InputError);
}

TEST(Text, AShellGivesBackExactlyWhatWasQuoted) {
  const Scratch folder;
  const std::string text = "it's $(x) `y` \"z\" \\ ; *";
  EXPECT_EQ(run_command(folder, {"sh", "-c", "printf %s " + shell_quote(text)}).out, text);
  EXPECT_THAT(split_command("a " + shell_quote(text) + " ''"),
              ::testing::ElementsAre("a", text, ""));
}

TEST(Files, TextReadsTheSameHoweverItWasSaved) {
  using namespace std::string_literals;
  EXPECT_EQ(normalise_text("\xef\xbb\xbfx\r\ny\rz\n"), "x\ny\nz\n");
  EXPECT_EQ(normalise_text("\xff\xfex\0\r\0\n\0\xe9\0"s), "x\n\xc3\xa9");
}

TEST(Files, ReplacingOneFollowsItsLinkAndKeepsItsPermissions) {
  namespace fs = std::filesystem;
  const Scratch folder;
  fs::permissions(folder.write("real", "old"), fs::perms::owner_all);
  fs::create_symlink("real", folder / "link");
  folder.write("link", "new");
  EXPECT_EQ(read_text_file(folder / "real"), "new");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(Files, AnEarlierResultFolderIsNotReused) {
  const Scratch folder;
  EXPECT_EQ(create_output_folder(folder / "out"), folder / "out");
  folder.write("out/summary.json", "{}");
  EXPECT_EQ(create_output_folder(folder / "out/"), folder / "out-2");
}

}  // namespace
}  // namespace gpufuzz::testing
