#include <cmath>

#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

TEST(ElementTypes, EveryHalfSurvivesItsBitsAndItsText) {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
      const double value = half_from_bits(static_cast<uint16_t>(bits), dtype);
      if (!std::isnan(value)) {
        ASSERT_EQ(bits_of_half(value, dtype), bits);
        ASSERT_EQ(parse_element(format_element({.real = value}, dtype), dtype).real, value);
      }
    }
    EXPECT_TRUE(std::isnan(half_from_bits(bits_of_half(std::nan(""), dtype), dtype)));
  }
}

TEST(ElementTypes, HalvesHaveTheFormatsOfTheStandards) {
  EXPECT_EQ(half_from_bits(0x3c00, DType::F16), 1);
  EXPECT_EQ(half_from_bits(0x7bff, DType::F16), 65504);
  EXPECT_EQ(half_from_bits(0x0001, DType::F16), 0x1p-24);
  EXPECT_EQ(half_from_bits(0xc049, DType::BF16), -3.140625);
  EXPECT_EQ(half_from_bits(0x7f80, DType::BF16), HUGE_VAL);
}

TEST(ElementTypes, AHalfIsRoundedToNearestEven) {
  EXPECT_EQ(nearest_real(2049, DType::F16), 2048);
  EXPECT_EQ(nearest_real(2051, DType::F16), 2052);
  EXPECT_EQ(nearest_real(65519, DType::F16), 65504);
  EXPECT_EQ(nearest_real(-65520, DType::F16), -HUGE_VAL);
  EXPECT_EQ(nearest_real(0x1.8p-24, DType::F16), 0x1p-23);
  EXPECT_EQ(nearest_real(257, DType::BF16), 256);
}

TEST(ElementTypes, AValuePastANarrowTypeIsRefused) {
  for (const std::string input :
       {"f16[] values=[70000]", "i8[] values=[128]", "i16[] values=[-32769]"}) {
    EXPECT_THAT(input_error_of([&] { case_of("x = input " + input + "\noutput x"); }),
                HasSubstr("is not a value of type"));
  }
  for (const char* lines :
       {"a = fill i8[] 100\ny = add a a", "a = fill i16[200] 200\ny = fold a"}) {
    EXPECT_THROW(first_output(std::string(lines) + "\noutput y"), InvalidProgram) << lines;
  }
}

TEST(ElementTypes, AnInputHasOneLayout) {
  EXPECT_THAT(input_error_of([] { case_of("x = input f32[2,2] seed=1 strided offset\noutput x"); }),
              HasSubstr("one layout"));
}

}  // namespace
}  // namespace gpufuzz::testing
