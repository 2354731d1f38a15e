#include "reference/call.h"

namespace gpufuzz {
namespace {

struct RuleRow {
  Op op;
  Array (*rule)(const Call&);
};

Array out_of_context(const Call& /*call*/) {
  throw std::logic_error("a gradient was evaluated without the statements before it");
}

constexpr auto kRules = std::to_array<RuleRow>({
    {Op::Neg, rules::negate},
    {Op::Abs, rules::absolute},
    {Op::Floor, rules::real_function},
    {Op::Sqrt, rules::real_function},
    {Op::Exp, rules::real_function},
    {Op::Log, rules::real_function},
    {Op::Sin, rules::real_function},
    {Op::Cos, rules::real_function},
    {Op::Tanh, rules::real_function},
    {Op::Erf, rules::real_function},
    {Op::Atan, rules::real_function},
    {Op::Not, rules::bitwise},
    {Op::Add, rules::add},
    {Op::Sub, rules::subtract},
    {Op::Mul, rules::multiply},
    {Op::Div, rules::divide},
    {Op::Rem, rules::divide},
    {Op::Min, rules::extreme},
    {Op::Max, rules::extreme},
    {Op::And, rules::bitwise},
    {Op::Or, rules::bitwise},
    {Op::Xor, rules::bitwise},
    {Op::Eq, rules::compare},
    {Op::Ne, rules::compare},
    {Op::Lt, rules::compare},
    {Op::Le, rules::compare},
    {Op::Gt, rules::compare},
    {Op::Ge, rules::compare},
    {Op::Select, rules::select},
    {Op::Cast, rules::cast},
    {Op::StopGradient, rules::copy},
    {Op::Fill, rules::fill},
    {Op::Iota, rules::iota},
    {Op::Reshape, rules::copy},
    {Op::Transpose, rules::transpose},
    {Op::Broadcast, rules::broadcast},
    {Op::Slice, rules::slice},
    {Op::Reverse, rules::reverse},
    {Op::Concat, rules::concat},
    {Op::Pad, rules::pad},
    {Op::Fold, rules::fold},
    {Op::Scan, rules::scan},
    {Op::FoldSegments, rules::fold},
    {Op::ScanSegments, rules::scan},
    {Op::Gather, rules::gather},
    {Op::ScatterAdd, rules::scatter_add},
    {Op::Stencil, rules::stencil},
    {Op::Matmul, rules::matmul},
    {Op::Alias, rules::copy},
    {Op::Update, rules::update},
    {Op::SliceAt, rules::slice_at},
    {Op::UpdateAt, rules::update},
    {Op::Sort, rules::sort},
    {Op::Fft, rules::fft},
    {Op::Gradient, out_of_context},
});
static_assert(covers_every_op(kRules));

}  // namespace

Array evaluate_op(const Call& call) {
  return kRules[static_cast<size_t>(call.compute.op)].rule(call);
}

int64_t start_of(const Compute& compute, const Array* start, int64_t size, int64_t extent) {
  if (signature_of(compute.op).keys.has(Key::Start)) {
    return compute.attributes.start;
  }
  if (start->radius(0) != 0) {
    throw UndefinedBehaviour("a start depends on how floats are rounded");
  }
  return clamped_start(start->integers[0], size, extent);
}

const std::vector<int64_t>& checked_indices(const Array& indices, int64_t limit) {
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices.radius(i) != 0) {
      throw UndefinedBehaviour("an index or a length depends on how floats are rounded");
    }
    if (indices.integers[i] < 0 || indices.integers[i] >= limit) {
      throw UndefinedBehaviour("the index or length " + std::to_string(indices.integers[i]) +
                               " is not from 0 to " + std::to_string(limit - 1));
    }
  }
  return indices.integers;
}

}  // namespace gpufuzz
