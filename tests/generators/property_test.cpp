#include "generators/property.h"

#include <rapidcheck.h>

#include <regex>

#include "generators/ingredients.h"
#include "program/edit.h"
#include "program/parse.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

TEST(Property, SizeScalesProgramsAndTheirArrays) {
  const rc::Gen<Case> generator = cases({Op::Add, Op::Mul, Op::Reverse}, {DType::I32});
  const auto largest_at = [&](int size) {
    std::pair<size_t, int64_t> largest;
    for (uint64_t seed = 0; seed < 100; ++seed) {
      const Case made = generator(rc::Random(seed), size).value();
      const std::vector<int64_t> spelled_out = extents_in(made.program.statements);
      largest.first = std::max(largest.first, statement_count(made));
      largest.second = std::max(largest.second, spelled_out.empty() ? 0 : spelled_out.front());
    }
    return largest;
  };
  EXPECT_LE(largest_at(6).first, 8);
  EXPECT_LE(largest_at(6).second, 4);
  EXPECT_GT(largest_at(100).first, 40);
  EXPECT_GT(largest_at(100).second, 1000);
}

TEST(Property, ShapesAndSubsetsKeepToTheirBoundsWhileTheyShrink) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto each = [&](const auto& generator, const auto& check) {
      const auto drawn = generator(rc::Random(seed), rc::kNominalSize);
      check(drawn.value());
      rc::seq::forEach(drawn.shrinks(), [&](const auto& smaller) { check(smaller.value()); });
    };
    each(shapes(500), [](const Shape& shape) { EXPECT_LE(element_count(shape), 500); });
    each(shapes_with(96), [](const Shape& shape) { EXPECT_EQ(element_count(shape), 96); });
    each(op_subsets({Op::Mul, Op::Scan}), [](Ops ops) {
      EXPECT_EQ((ops - Ops{Op::Mul, Op::Scan}), Ops{Op::Add});
    });
    each(type_subsets(DTypes::all(), {DType::F64}, 0.25),
         [](DTypes types) { EXPECT_TRUE(types.has(DType::F64)); });
  }
}

TEST(Property, TheExamplePassesAndShrinksItsPlantedBugToAFewStatements) {
  const Scratch folder;
  const Names example{companion_file("gpufuzz-property-example")};
  EXPECT_EQ(run_command(folder, example, {{"RC_PARAMS", "seed=1"}}).status, 0);
  for (const char* seed : {"seed=1", "seed=2", "seed=3"}) {
    const Finished failed = run_command(folder, example, {{"RC_PARAMS", seed}, {"TOY_BUG", "1"}});
    ASSERT_EQ(failed.status, 1);
    std::smatch printed;
    ASSERT_TRUE(std::regex_search(failed.out, printed, std::regex("gpufuzz 1\n[^:]*output.*\n")))
        << failed.out;
    const Case shrunk = parse_case(printed.str(), "the counterexample");
    EXPECT_LE(statement_count(shrunk), 5) << printed.str();
    EXPECT_LE(extents_in(shrunk.program.statements).front(), 9) << printed.str();
  }
}

TEST(Property, AResultOfTheWrongSizeIsAMismatch) {
  const Case tried = case_of("x = input i32[3] seed=1\ny = neg x\noutput y");
  EXPECT_EQ(mismatch_of(tried, [](const auto&, const auto&) { return Bytes(4); }),
            "y has 4 bytes, and should be i32[3]");
}

}  // namespace
}  // namespace gpufuzz::testing
