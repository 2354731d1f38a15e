#include "program/gradient.h"

#include <cmath>

#include "program/validate.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// The objective after the inputs that have gradients have moved `distance` along `directions`.
double objective_at(const Program& program, const std::map<Name, std::vector<double>>& directions,
                    double distance) {
  Interpreter unmoved({}, 0);
  Interpreter values({}, 0);
  unmoved.run(program.statements);
  for (const Statement& statement : program.statements) {
    values.run(statement);
    const auto* compute = statement.as<Compute>();
    if (const auto* input = statement.as<Input>();
        input != nullptr && directions.contains(input->name)) {
      Array moved = *values[input->name];
      for (int64_t i = 0; i < moved.size(); ++i) {
        moved.reals[i] += distance * directions.at(input->name)[i];
      }
      values.bind(input->name, std::make_shared<const Array>(moved));
    } else if (compute != nullptr && compute->op == Op::StopGradient) {
      values.bind(compute->name, unmoved[compute->name]);
    }
  }
  return values[outputs_of(program)[0].name]->reals[0];
}

/// How the gradient differs from a central difference in a random direction, or "".
std::string difference_from_finite(const Program& program, Random& random) {
  constexpr double kStep = 1e-7;
  const Expected outputs = evaluate(program, {});
  std::map<Name, std::vector<double>> directions;
  double slope = 0;
  double scale = 0;
  for (size_t k = 1; k < outputs.size(); ++k) {
    for (const double partial : outputs[k].array->reals) {
      const double step = directions[outputs[k].name.substr(2)].emplace_back(random.unit() * 2 - 1);
      slope += partial * step;
      scale += partial * partial;
    }
  }
  const double finite =
      (objective_at(program, directions, kStep) - objective_at(program, directions, -kStep)) /
      (2 * kStep);
  const double noise = 1e-13 * (1 + std::abs(outputs[0].array->reals[0])) / kStep;
  return std::abs(finite - slope) <= 1e-3 * std::sqrt(scale) + noise
             ? ""
             : "the slope is " + std::to_string(slope) + ", and should be " +
                   std::to_string(finite);
}

TEST(Gradients, AgreeWithFiniteDifferences) {
  GeneratorOptions options{every_capability(), {}, {}};
  options.backend.dtypes.erase(DType::F32);
  options.backend.dtypes_of(Op::Gradient) = {};
  Random random(1);
  int checked = 0;
  const auto agrees = [&](const Case& generated) {
    const std::vector<Value> outputs = outputs_of(generated.program);
    const bool is_gradient = outputs.size() > 1 && outputs[1].name.starts_with("d_");
    checked += is_gradient ? 1 : 0;
    return is_gradient ? difference_from_finite(generated.program, random) : "";
  };
  check_each_family(300, agrees, options);
  EXPECT_EQ(checked, 600);
}

TEST(Gradients, EveryRuleAgreesWithFiniteDifferences) {
  const std::string start =
      "x = input f64[3,3] seed=1 range=0.5..2 step=0\nw = input f64[3,3] seed=2 range=0.5..2 "
      "step=0\n"
      "k = input i32[3] values=[2,0,2]\nn = input i32[3] values=[2,0,1]\nm = input i32[2] "
      "values=[2,1]\n"
      "c = lt x w\nd = sub x w\ni = input i64[] values=[5]\nh = slice w axis=1 stop=2\ny = ";
  Random random(1);
  for (const char* op : {"neg x",
                         "abs d",
                         "sqrt x",
                         "exp x",
                         "log x",
                         "sin x",
                         "cos x",
                         "tanh x",
                         "add x w",
                         "sub x w",
                         "mul x x",
                         "div x w",
                         "min x w",
                         "max x w",
                         "select c x w",
                         "cast x to=f64",
                         "stop_gradient x",
                         "reshape x shape=[9]",
                         "transpose x axes=[1,0]",
                         "broadcast x shape=[3,2,3] axes=[0,2]",
                         "slice x axis=1 start=1 stop=3",
                         "slice x stop=3 step=2",
                         "reverse x",
                         "concat x w axis=1",
                         "pad x before=2 after=1",
                         "fold x axis=1",
                         "fold x with=max",
                         "scan x axis=1",
                         "fold_segments x n",
                         "fold_segments x m with=min",
                         "scan_segments x n axis=1",
                         "gather x k",
                         "scatter_add x k w axis=1",
                         "stencil x weights=[1,2,-3]",
                         "stencil x weights=[5,1,2,-3,4] edge=clamp",
                         "stencil x axis=1 weights=[1,2,-3] edge=wrap",
                         "matmul x w",
                         "alias x",
                         "update x h axis=1 start=0 step=2",
                         "slice_at x i size=2",
                         "update_at x h i axis=1",
                         "fft h",
                         "loop 3 p=x {\nq = mul p w\nr = sin q\nyield r\n}"}) {
    const Type type = outputs_of(case_of(start + op + "\noutput y").program)[0].type;
    const Case forward =
        case_of(start + op + "\nu = input " + format_type(type) +
                " seed=3\nt = mul y u\nf = reshape t shape=" + format_list({type.elements()}) +
                "\ns = fold f\noutput s");
    EXPECT_EQ(difference_from_finite(differentiate(forward, {"x", "w"}).program, random), "") << op;
  }
}

constexpr const char* kProduct =
    "x = input f32[3] values=[1,2,3]\nw = input f32[3] values=[4,5,3]\np = mul x x\n";

TEST(Gradients, TheOpGivesTheDerivativeOfWhatStandsBeforeIt) {
  const std::string lines = std::string(kProduct) + "q = mul p w\ns = fold q\n";
  EXPECT_THAT(first_output(lines + "g = gradient s x\noutput g").reals, ElementsAre(8, 20, 18));
  EXPECT_TRUE(first_output(lines + "g = gradient s x\noutput g").radii.empty());
  EXPECT_THAT(first_output(std::string(kProduct) + "s = fold p\ng = gradient s w\noutput g").reals,
              ElementsAre(0, 0, 0));
}

TEST(Gradients, TheOpIsUndefinedAtATieAndThroughASortOrALoop) {
  for (const char* op : {"max x w", "sort x", "loop 1 a=x {\nb = neg a\nyield b\n}"}) {
    const Case tried =
        case_of(std::string(kProduct) + "m = " + op + "\ns = fold m\ng = gradient s x\noutput g");
    EXPECT_THROW(evaluate(tried.program, {}), InvalidProgram) << op;
  }
  EXPECT_THAT(input_error_of([] {
                case_of(std::string(kProduct) + "s = fold p\ng = gradient s p\noutput g");
              }),
              HasSubstr("t.case:6: a gradient is taken with respect to an input"));
}

}  // namespace
}  // namespace gpufuzz::testing
