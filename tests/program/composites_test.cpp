#include "program/composites.h"

#include <gmock/gmock.h>

#include <set>

#include "generators/families.h"
#include "program/print.h"
#include "program/validate.h"
#include "reference/compare.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Array result_of(const std::string& statements) {
  return *evaluate(case_of(statements + "\noutput r\n").program, {}).front().array;
}

std::string refusal_of(const std::string& statements) {
  try {
    result_of(statements);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "it was accepted";
}

TEST(Composites, SetsHoldMoreThan64OpsAndNamesAreDistinct) {
  const std::vector<Op> ops = all_of<Op>();
  ASSERT_GT(ops.size(), 150);
  for (const Op op : ops) {
    EXPECT_THAT(Ops{op}.values(), ElementsAre(op));
    EXPECT_EQ(parse_named<Op>(name_of(op)), op);
  }
}

TEST(Composites, EachIsGeneratedOnEachTypeReadsBackAndCoversItsBody) {
  Random random(1);
  Capabilities backend = every_capability();
  backend.accuracy.wide_sums = Ops::all();  // Otherwise no norm of halves is sharp.
  for (const Op op : (Ops::all() - core_ops()).values()) {
    for (const DType dtype : signature_of(op).dtypes.values()) {
      std::optional<Program> program;
      for (int tries = 0; !program && tries < 2000; ++tries) {
        program = single_op_program(random, backend, op, dtype);
      }
      ASSERT_TRUE(program) << name_of(op) << " " << name_of(dtype);
      const std::string text = print_program(*program);
      EXPECT_EQ(case_of(text).program, *program) << text;

      Program opened = open_missing(*program, basic_capabilities());
      for_each<Compute>(opened.statements,
                        [&](const Compute& compute) { EXPECT_FALSE(is_composite(compute.op)); });
      const Program typed = opened;
      validate(opened);
      EXPECT_EQ(opened, typed) << text;
      const auto mismatch =
          compare_output(evaluate(*program, {}).front(),
                         array_to_bytes(*evaluate(opened, {}).front().array).data());
      EXPECT_FALSE(mismatch) << text << describe(*mismatch);
    }
  }
}

TEST(Composites, GiveTheValuesThatTheirNamesPromise) {
  const std::string integers =
      "x = input i32[2,3] values=[-7,7,2,5,5,-1]\ny = input i32[2,3] values=[2,-2,1,3,0,1]\n"
      "d = input i32[2,3] values=[2,-2,2,3,-5,4]\nr = ";
  const std::vector<std::pair<std::string, std::vector<int64_t>>> rows{
      {"floor_div x d", {-4, -4, 1, 1, -1, -1}},
      {"mod x d", {1, -1, 0, 2, 0, 3}},
      {"argmax x axis=1", {1, 0}},
      {"top_k x axis=1 size=2", {7, 2, 5, 5}},
      {"roll x axis=1 shift=-4", {7, 2, -7, 5, -1, 5}},
      {"triu x shift=1", {0, 7, 2, 0, 0, -1}},
      {"diagonal x shift=1", {7, -1}},
      {"unfold x axis=1 size=2 step=1", {-7, 7, 7, 2, 5, 5, 5, -1}},
      {"pad_reflect x axis=1 before=2 after=1", {2, 7, -7, 7, 2, 7, -1, 5, 5, 5, -1, 5}},
      {"stencil2d x size=3 weights=[10,0,0,0,0,1,0,0,0] edge=zero", {7, 2, 0, 5, -71, 70}},
      {"stencil2d x size=3 weights=[10,0,0,0,0,1,0,0,0] edge=clamp", {-63, -68, 72, -65, -71, 69}},
      {"stencil2d x size=3 weights=[10,0,0,0,0,1,0,0,0] edge=wrap", {-3, 52, 43, 25, -71, 75}},
      {"stencil2d x size=3 weights=[10,0,0,0,0,1,0,0,0] edge=mirror", {57, 52, 57, 75, -71, 75}},
      {"sum x axes=[0,1]", {11}}};
  for (const auto& [call, wanted] : rows) {
    EXPECT_EQ(result_of(integers + call).integers, wanted) << call;
  }
  EXPECT_THAT(result_of("x = input f32[5] values=[0.5,1.5,-2.5,2.6,inf]\nr = round x").reals,
              ElementsAre(0, 2, -2, 3, INFINITY));
  EXPECT_THAT(
      result_of("x = input f64[1,1,4] values=[1,2,3,4]\nw = input f64[1,1,2] values=[10,1]\n"
                "r = conv1d x w step=2 margin=1")
          .reals,
      ElementsAre(1, 23, 40));
}

TEST(Composites, AnAllowanceIsAFewUlpsAndSaysNothingOfInfinities) {
  const Array result = result_of("x = input f32[2] values=[1,inf]\nr = sigmoid x");
  EXPECT_NEAR(result.reals[0], 0.7310585786300049, 1e-15);
  EXPECT_GT(result.radius(0), 6 * 0x1p-24);
  EXPECT_LT(result.radius(0), 32 * 0x1p-24);
  EXPECT_EQ(result.radius(1), kUndetermined);
}

TEST(Composites, BadCallsAreRefusedWithTheirCause) {
  const std::string start = "x = input f32[2,3] seed=1\nk = input i32[1] values=[31]\nr = ";
  for (const auto& [call, cause] : std::vector<std::pair<std::string, std::string>>{
           {"softmax x axis=2", "there is no axis 2"},
           {"mean x axes=[1,0]", "axes= must name at least one axis, and increase"},
           {"top_k x axis=1 size=4", "size= must be from 1 to the extent"},
           {"unfold x axis=1 size=2 step=0", "step= at least 1"},
           {"conv2d x x", "it takes [b,c,h,w]"},
           {"stencil2d x size=3 weights=[1,2,3]", "3 or 5 rows"},
           {"stencil x weights=[1] edge=mirror", "edge= must be zero, clamp or wrap"},
           {"attention x x x", "it takes queries"},
           {"roll x shift=9223372036854775807", "shift= must lie within 2^31"},
           {"sigmoid k", "it applies only to f16, bf16, f32, f64"},
           {"shift_left k k", "'r' is undefined"}}) {
    EXPECT_THAT(refusal_of(start + call), HasSubstr(cause)) << call;
  }
}

TEST(Composites, NoAttributeOrShapeGetsPastTheirChecks) {
  Random random(1);
  const std::array<int64_t, 9> numbers{INT64_MIN, -1, 0, 0, 1, 1, 2, 3, INT64_MAX};
  std::set<Op> accepted;
  for (const Op op : (Ops::all() - core_ops()).values()) {
    for (int round = 0; round < 300; ++round) {
      Attributes given;
      visit_attributes(op, given, [&]<class Field>(const char*, Field& field) {
        if constexpr (std::is_same_v<Field, int64_t>) {
          field = random.pick(numbers);
        } else if constexpr (std::is_same_v<Field, Shape>) {
          field.resize(random.below(3), random.pick(numbers));
        }
      });
      Emitter out;
      Names operands;
      Type type{random.pick(signature_of(op).dtypes.values())};
      while (operands.size() < signature_of(op).arity) {
        if (operands.empty() || random.chance(0.4)) {
          type.shape.resize(random.below(5));
          std::ranges::generate(type.shape, [&] { return random.between(0, 3); });
        }
        operands.push_back(out.input(type, default_data(type.dtype, round)));
      }
      try {
        const Name name = out.apply(op, operands, given);
        Interpreter values({}, 0);
        values.run(out.block);
        EXPECT_EQ(values[name]->type, out.type_of(name)) << name_of(op);
        accepted.insert(op);
      } catch (const InputError&) {
      } catch (const InvalidProgram&) {
      }
    }
  }
  EXPECT_GT(accepted.size(), 100);
}

TEST(Composites, ABodyTakesTheirPlaceInLoopsAndKeepsTheirStream) {
  const Program program =
      case_of(
          "x = input f32[3] seed=1\nr = loop 2 p=x {\n  q = relu p inplace on s1\n  yield q\n}\n"
          "s = square r\noutput s\n")
          .program;
  Capabilities backend = basic_capabilities();
  backend.dtypes_of(parse_named<Op>("square")) = kFloats;
  const std::string text = print_program(open_missing(program, backend));
  EXPECT_THAT(text, ::testing::AllOf(HasSubstr("q = max p t0 on s1"), HasSubstr("s = square r"),
                                     Not(HasSubstr("relu"))));
  EXPECT_EQ(first_unsupported(program, backend), std::nullopt);
  backend.dtypes_of(Op::Max) = {};
  EXPECT_EQ(first_unsupported(program, backend), "max on f32");
}

}  // namespace
}  // namespace gpufuzz::testing
