#include "generators/case_source.h"
#include "program/edit.h"
#include "reference/call.h"
#include "reference/memo.h"
#include "tests/support/cases.h"

// Each way to do less work has to give just what the general rules give.
namespace gpufuzz::testing {
namespace {

bool same(const Array& left, const Array& right) {
  bool equal = left.type == right.type;
  for (int64_t i = 0; equal && i < left.size(); ++i) {
    equal = left.number(i) == right.number(i) && left.radius(i) == right.radius(i);
  }
  return equal;
}

/// Radii that are all 0 mean the same as none, but keep an op off its fast path.
bool agrees_with_general_rule(const Compute& compute, const Interpreter& values) {
  std::vector<SharedArray> operands;
  for (const Name& name : compute.operands) {
    Array operand = *values[name];
    operand.radii.resize(operand.size());
    operands.push_back(std::make_shared<const Array>(std::move(operand)));
  }
  return same(evaluate_op({compute, operands, default_accuracy()}), *values[compute.name]);
}

std::string first_disagreement(const Case& tried) {
  Interpreter values(default_accuracy(), 0);
  values.run(tried.program.statements);
  for (const Statement& statement : tried.program.statements) {
    const auto* compute = statement.as<Compute>();
    if (compute != nullptr && compute->op != Op::Gradient && !is_composite(compute->op) &&
        huge_bytes_of(tried.program.statements) == 0 &&
        !agrees_with_general_rule(*compute, values)) {
      return compute->name;
    }
  }
  return "";
}

TEST(FastPaths, AgreeWithTheGeneralRules) { check_each_family(60, first_disagreement); }

TEST(FastPaths, AgreeWhereSumsStopBeingExact) {
  for (const std::string data :
       {"f32[3] values=[8388607,1,1]", "f32[3] values=[16777215,1,1]", "f32[3] values=[1e-30,1,2]",
        "f32[2] values=[1e-42,1e-42]", "f64[3] values=[9007199254740991,1,1]",
        "f64[2] values=[0.1,3]", "u8[3] values=[255,255,7]",
        "u32[2] values=[4294967295,2147483648]", "i32[3] values=[-200000000,5,200000000]"}) {
    std::string text = "x = input " + data;
    text += "\na = scan x\nb = fold x\nc = add x a\nd = sub a x\ne = ";
    text += data[0] == 'u' ? "mul x x" : "stencil x weights=[1,-2,1] edge=wrap";
    const Case tried = case_of(text + "\noutput b c d e");
    EXPECT_EQ(first_disagreement(tried), "") << data;
  }
}

TEST(FastPaths, StillRefuseAnOverflow) {
  for (const std::string op : {"add x x", "mul x x", "scan x", "stencil x weights=[2]"}) {
    EXPECT_THROW(
        first_output("x = input i32[2] values=[1073741824,1073741824]\ny = " + op + "\noutput y"),
        std::exception)
        << op;
  }
}

TEST(Random, NarrowDrawsAreTheWideOnes) {
  Random wide(1);
  Random narrow(1);
  for (int i = 0; i < 100'000; ++i) {
    const uint32_t count = i % 2 == 0 ? UINT32_MAX - i : i;
    ASSERT_EQ(narrow.below_narrow(count), wide.below(count));
  }
}

TEST(Memo, ChangesNeitherCasesNorTheirValues) {
  const Capabilities backend = every_capability();
  const CaseSource source({backend}, 1);
  for (uint64_t index = 0; index < 200; ++index) {
    const Case plain = source(index).generated;
    const Trial afresh(plain, backend);
    const Memo memo(backend.accuracy);
    ASSERT_EQ(source(index).generated, plain);
    const Trial recalled(plain, backend);
    EXPECT_TRUE(
        std::ranges::equal(recalled.job(0, 1, false).inputs, afresh.job(0, 1, false).inputs));
    for (size_t i = 0; i < afresh.expected(0).size(); ++i) {
      EXPECT_TRUE(same(*recalled.expected(0)[i].array, *afresh.expected(0)[i].array)) << index;
    }
  }
}

TEST(Memo, SharesAResultOnlyUnderItsOwnAccuracy) {
  const Program program = case_of("x = input f32[4] seed=1\ny = sqrt x\noutput y").program;
  const Memo memo({});
  const SharedArray first = evaluate(program, {})[0].array;
  EXPECT_EQ(evaluate(program, {})[0].array, first);
  EXPECT_GT(evaluate(program, {{{Op::Sqrt, 8}}})[0].array->radius(0), first->radius(0));
}

}  // namespace
}  // namespace gpufuzz::testing
