#include "program/number_table.h"

#include "generators/gmm.h"
#include "program/case_limits.h"
#include "program/files.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// The cells with blanks between them, or the error.
std::string cells_or_error(const std::string& text) {
  Names cells;
  const std::string error = input_error_of([&] {
    std::ranges::transform(parse_number_table(text, "t.csv"), std::back_inserter(cells),
                           &Cell::text);
  });
  return error + join(cells, " ");
}

TEST(NumberTable, ReadsWhatCanMeanOnlyOneThing) {
  for (const char* text :
       {"1200.5,-6000\n0.125,4", "\"1,200.5\",\"-6,000\"\n0.125,4", "1.200,5;-6.000\n0,125;4",
        "Run 7\n,a,,b\n,1200.5,,-6000\n,0.125,,4 # last", "1200,5;\u22126000\n0,125;4"}) {
    EXPECT_EQ(cells_or_error(text), "1200.5 -6000 0.125 4") << text;
  }
  EXPECT_EQ(cells_or_error("1,250;2\n"), "1.250 2");
  EXPECT_EQ(cells_or_error("1.250;2\n"), "1.250 2");
}

TEST(NumberTable, SaysWhatIsAmbiguousOrSpoilt) {
  EXPECT_THAT(cells_or_error("1,5;2\n6.000;3"),
              HasSubstr("t.csv:2: the point in '6.000' may mark"));
  EXPECT_THAT(cells_or_error("1.5;2\n6,000;3"),
              HasSubstr("t.csv:2: the comma in '6,000' may mark"));
  EXPECT_THAT(cells_or_error("1;2\n6 000;3"), HasSubstr("t.csv:2: the blank in '6 000' may mark"));
  EXPECT_THAT(cells_or_error("a,b\n,2\n3,4"),
              HasSubstr("t.csv:2: a cell between numbers is empty, in column 1"));
  // These reach parse_cell(), which names them, and are not skipped as a title or a comment.
  EXPECT_EQ(cells_or_error("#DIV/0!,2\n3,#N/A"), "#DIV/0! 2 3 #N/A");
}

TEST(NumberTable, NamesAColumnOfLabels) {
  EXPECT_THAT(cells_or_error("name,x,y\nfirst,1,2\nsecond,3,4"),
              HasSubstr("t.csv:2: column 1 holds labels such as 'first'"));
  EXPECT_THAT(cells_or_error("1;2;cat\n3;4;dog\n"),
              HasSubstr("t.csv:1: column 3 holds labels such as 'cat'"));
  EXPECT_EQ(cells_or_error("Run 7\nTrial 2\nnan,1\ninf,2"), "nan 1 inf 2");
}

TEST(NumberTable, ATableOrAGmmPastTheLimitsIsRefusedBeforeItIsRead) {
  EXPECT_THAT(cells_or_error("1" + std::string(limits::kTableCells + 1, ',')),
              HasSubstr("past the limit of 16,842,752 cells"));
  const Scratch folder;
  const std::string gmm = folder.write("g.txt", "64 200 100000\n1,,2\n3,4,5\n");
  EXPECT_THAT(input_error_of([&] { read_gmm(gmm, DType::F32); }),
              HasSubstr("g.txt:1: K x N x D is past"));
  std::filesystem::resize_file(gmm, kMaxFileBytes + 1);
  EXPECT_THAT(input_error_of([&] { read_gmm(gmm, DType::F32); }), HasSubstr("the limit of 64MiB"));
}

}  // namespace
}  // namespace gpufuzz::testing
