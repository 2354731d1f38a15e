#include <cmath>

#include "reference/call.h"
#include "tests/support/cases.h"

namespace gpufuzz::testing {
namespace {

/// Evaluates f32 sums and products as a runtime might: in a random order and grouping, sometimes
/// fused. Every other op is rounded from the reference's value for these same rounded operands.
class RandomOrders {
 public:
  explicit RandomOrders(uint64_t seed) : random_(seed) {}

  SharedArray run(const Compute& compute, const std::vector<SharedArray>& operands) {
    const Accuracy accuracy;
    Array result = evaluate_op({compute, operands, accuracy});
    result.radii.clear();
    const bool sums = compute.type.dtype == DType::F32 && compute.attributes.with == Combiner::Add;
    for (int64_t i = 0; i < std::ssize(result.reals); ++i) {
      const bool long_scan = compute.op == Op::Scan && result.size() > 300 && i % 97 != 0;
      if (sums && compute.op == Op::Matmul) {
        result.reals[i] = product(*operands[0], *operands[1], result.type.shape, i);
      } else if (sums && (compute.op == Op::Fold || compute.op == Op::Scan) && !long_scan) {
        result.reals[i] = line_sum(compute, *operands[0], i);
      }
    }
    return std::make_shared<const Array>(
        array_from_bytes(result.type, array_to_bytes(result).data()));
  }

 private:
  float sum(std::vector<float> terms) {
    const bool in_a_row = random_.chance(0.5);
    while (terms.size() > 1) {
      std::swap(terms[random_.below(terms.size())], terms.back());
      const float term = terms.back();
      terms.pop_back();
      terms[in_a_row ? 0 : random_.below(terms.size())] += term;
    }
    return terms.empty() ? 0 : terms[0];
  }

  float line_sum(const Compute& compute, const Array& operand, int64_t i) {
    const AxisView view = view_along(operand.type.shape, compute.attributes.axis);
    const bool scan = compute.op == Op::Scan;
    const int64_t outer = i / view.inner / (scan ? view.extent : 1);
    std::vector<float> terms(scan ? i / view.inner % view.extent + 1 : view.extent);
    for (int64_t j = 0; j < std::ssize(terms); ++j) {
      terms[j] = static_cast<float>(operand.reals[view.at(outer, j, i % view.inner)]);
    }
    return sum(terms);
  }

  float product(const Array& left, const Array& right, const Shape& shape, int64_t i) {
    const int64_t depth = left.type.shape.back();
    const int64_t row = i / shape.back();
    const int64_t batch = row / shape[shape.size() - 2];
    std::vector<float> terms{0};
    for (int64_t k = 0; k < depth; ++k) {
      const auto x = static_cast<float>(left.reals[row * depth + k]);
      const auto y =
          static_cast<float>(right.reals[(batch * depth + k) * shape.back() + i % shape.back()]);
      if (random_.chance(0.5)) {
        terms.back() = std::fma(x, y, terms.back());
      } else {
        terms.push_back(x * y);
      }
    }
    return sum(terms);
  }

  Random random_;
};

TEST(Oracle, F32InRandomOrdersStaysInsideTheRadii) {
  GeneratorOptions options{every_capability()};
  for (const Op op : (Ops::all() - core_ops()).values()) {
    options.backend.dtypes_of(op) = {};
  }
  options.backend.dtypes = {DType::Bool, DType::I32, DType::F32};
  options.backend.loops = false;
  options.backend.huge_bytes = 0;
  options.backend.dtypes_of(Op::Gradient) = {};
  int64_t rounded = 0;
  uint64_t seed = 0;
  const auto stays_inside = [&](const Case& generated) -> std::string {
    Interpreter reference({}, 0);
    reference.run(generated.program.statements);
    RandomOrders orders(++seed);
    std::map<Name, SharedArray> values;
    std::string wrong;
    for_each<Input>(generated.program.statements,
                    [&](const Input& in) { values[in.name] = reference[in.name]; });
    for_each<Compute>(generated.program.statements, [&](const Compute& compute) {
      std::vector<SharedArray> operands;
      for (const Name& name : compute.operands) {
        operands.push_back(values.at(name));
      }
      const Array& actual = *(values[compute.name] = orders.run(compute, operands));
      rounded += actual.reals != reference[compute.name]->reals ? 1 : 0;
      if (const auto mismatch = compare_output({compute.name, reference[compute.name]},
                                               array_to_bytes(actual).data())) {
        wrong = describe(*mismatch);
      }
    });
    return wrong;
  };
  check_each_family(150, stays_inside, options);
  EXPECT_GT(rounded, 1000);
}

}  // namespace
}  // namespace gpufuzz::testing
