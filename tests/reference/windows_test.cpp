#include <complex>
#include <numbers>

#include "program/print.h"
#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

std::vector<int64_t> integers_of(const std::string& lines) {
  return first_output(lines + "\noutput y").integers;
}

TEST(Windows, ARunTimeStartCountsFromTheEndOnceAndIsThenClamped) {
  const auto from = [](const std::string& start) {
    return integers_of("x = iota i32[5]\ni = input i64[] values=[" + start +
                       "]\ny = slice_at x i size=2");
  };
  EXPECT_THAT(from("1"), ElementsAre(1, 2));
  EXPECT_THAT(from("4"), ElementsAre(3, 4));
  EXPECT_THAT(from("-3"), ElementsAre(2, 3));
  EXPECT_THAT(from("-9223372036854775808"), ElementsAre(0, 1));
}

TEST(Windows, AnUpdateReadsItsSourceBeforeItWrites) {
  const std::string start = "x = iota i32[5]\ns = slice x stop=2\ni = input i32[] values=[9]\n";
  EXPECT_THAT(integers_of(start + "y = update x s start=1 step=2 inplace"),
              ElementsAre(0, 0, 2, 1, 4));
  EXPECT_THAT(integers_of(start + "y = update_at x s i"), ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(input_error_of([&] { case_of(start + "y = update x s start=4\noutput y"); }),
              HasSubstr("t.case:5: update i32[5] i32[2]: the second operand must fit"));
}

TEST(Sort, PutsNanLast) {
  const Array sorted = first_output("x = input f32[4] values=[3,nan,-inf,1]\ny = sort x\noutput y");
  EXPECT_THAT(sorted.reals, ElementsAre(-kUndetermined, 1, 3, ::testing::IsNan()));
}

TEST(Fft, AgreesWithTheDefinitionAtAnyLength) {
  for (const int length : {1, 2, 7, 16, 131}) {
    const std::string input = "x = input f64[" + std::to_string(length) + ",2] seed=3\n";
    const Array x = first_output(input + "output x");
    const Array y = first_output(input + "y = fft x\noutput y");
    for (int64_t k = 0; k < length; ++k) {
      std::complex<double> sum;
      for (int64_t j = 0; j < length; ++j) {
        sum +=
            std::complex(x.reals[2 * j], x.reals[2 * j + 1]) *
            std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j * k % length) / length);
      }
      EXPECT_NEAR(y.reals[2 * k], sum.real(), y.radius(2 * k));
      EXPECT_NEAR(y.reals[2 * k + 1], sum.imag(), y.radius(2 * k));
      EXPECT_LT(y.radius(2 * k), 1e-8);
    }
  }
}

TEST(Huge, ElementsAreWorkedOutWithoutTheArray) {
  const std::string start =
      "x = iota i64[4294967300]\nk = input i64[3] values=[0,2147483649,4294967299]\n";
  EXPECT_THAT(integers_of(start + "r = reverse x\nd = add r r\ny = gather d k"),
              ElementsAre(8589934598, 4294967300, 0));
  EXPECT_THAT(integers_of(start + "m = reshape x shape=[2,2147483650]\nt = transpose m "
                                  "axes=[1,0]\ny = slice t start=5 stop=6"),
              ElementsAre(5, 2147483655));
  EXPECT_THAT(
      integers_of(
          start +
          "p = pad x before=1\nc = concat p k\ny = slice c start=4294967300 stop=4294967303"),
      ElementsAre(4294967299, 0, 2147483649));
}

TEST(Huge, FoldsAndScansGoByStretchesOfEqualElements) {
  const std::string start =
      "f = fill i64[4294967300] 1\nu = input i64[2] values=[10,-20]\nx = update f u "
      "start=2147483648\n";
  EXPECT_THAT(integers_of(start + "y = fold x"), ElementsAre(4294967288));
  EXPECT_THAT(integers_of(start + "y = fold x with=min"), ElementsAre(-20));
  EXPECT_THAT(integers_of(start + "s = scan x\ny = slice s start=2147483647 stop=2147483651"),
              ElementsAre(2147483648, 2147483658, 2147483638, 2147483639));
  EXPECT_THROW(integers_of("x = iota i64[4294967300]\ny = fold x"), InvalidProgram);
}

TEST(Huge, AnArrayIsNeverAnOutputNorSorted) {
  EXPECT_THAT(input_error_of([] { case_of("x = fill u8[4294967300] 1\noutput x"); }),
              HasSubstr("t.case:3: 'x' is past the limit"));
  EXPECT_THAT(input_error_of([] { case_of("x = fill f32[4294967300] 1\ny = sort x\noutput y"); }),
              HasSubstr("t.case:3: sort f32[4294967300]: an array is past the limit"));
}

TEST(Calls, AreReadInAnyLetterCaseAndWrittenBack) {
  const Case read = case_of(
      "via = input i32[1] seed=1 VIA=Set pinned\ny = reverse via axis=0 via=index\noutput via y "
      "via=get");
  EXPECT_EQ(print_program(read.program),
            "via = input i32[1] seed=1 via=set pinned\ny = reverse via axis=0 via=index\noutput "
            "via y via=get\n");
  EXPECT_THAT(input_error_of([] { case_of("x = iota i32[1] via=a.b\noutput x"); }),
              HasSubstr("t.case:2: 'a.b' is not the name of a call"));
}

}  // namespace
}  // namespace gpufuzz::testing
