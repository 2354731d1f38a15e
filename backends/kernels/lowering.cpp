#include "backends/kernels/lowering.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace gpufuzz::kernels {
namespace {

constexpr auto kElements = std::to_array<std::pair<DType, Element>>({{DType::Bool, Element::Bool},
                                                                     {DType::U8, Element::U8},
                                                                     {DType::I32, Element::I32},
                                                                     {DType::U32, Element::U32},
                                                                     {DType::I64, Element::I64},
                                                                     {DType::F32, Element::F32},
                                                                     {DType::F64, Element::F64}});

Element element_of(DType dtype) {
  const auto* row = std::ranges::find(kElements, dtype, &std::pair<DType, Element>::first);
  return row != kElements.end() ? row->second
                                : throw std::logic_error("no kernel takes " + name_of(dtype));
}

Border border_of(Edge edge) {
  static const std::map<Edge, Border> borders{
      {Edge::Zero, Border::Zero}, {Edge::Clamp, Border::Clamp}, {Edge::Wrap, Border::Wrap}};
  return borders.at(edge);
}

/// One op on its way to the device. `kernel` starts out as one item for each element of the result.
struct Lowering {
  Plan& plan;
  const Compute& compute;
  std::span<const Type> operands;
  Flaws flaws;
  Kernel kernel;

  const Attributes& given() const { return compute.attributes; }
  const Type& first() const { return operands[0]; }

  void launch(const Kernel& work, std::vector<Slot> reads, Slot writes) const {
    plan.steps.push_back({work, std::move(reads), writes});
  }
  void launch() const {
    std::vector<Slot> reads(operands.size());
    std::iota(reads.begin(), reads.end(), 0);
    launch(kernel, std::move(reads), kResult);
  }

  /// Sets the kernel's view of the first operand and of the result, and returns the former.
  AxisView view_axis() {
    const AxisView view = view_along(first().shape, given().axis);
    kernel.extent = view.extent;
    kernel.inner = view.inner;
    kernel.other_extent = view_along(compute.type.shape, given().axis).extent;
    return view;
  }
};

void plain(Lowering& op) { op.launch(); }

void compare(Lowering& op) {
  op.kernel.element = element_of(op.first().dtype);
  op.launch();
}

void make(Lowering& op) {
  const AxisView view = view_along(op.compute.type.shape, op.given().axis);
  op.kernel.other_extent = view.extent;
  op.kernel.inner = view.inner;
  op.kernel.integer = op.given().value.integer;
  op.kernel.real = op.given().value.real;
  op.launch();
}

void cast(Lowering& op) {
  op.kernel.other_element = element_of(op.first().dtype);
  op.launch();
}

void strided(Lowering& op) {
  const Attributes& given = op.given();
  const Op which = op.compute.op;
  Kernel& kernel = op.kernel;
  std::ranges::copy(op.compute.type.shape, kernel.shape);
  for (int64_t axis = 0; axis < op.first().rank(); ++axis) {
    const int64_t source = which == Op::Transpose ? given.axes[axis] : axis;
    const int64_t target = which == Op::Broadcast ? given.axes[axis] : axis;
    kernel.strides[target] = view_along(op.first().shape, source).inner;
  }
  if (which == Op::Slice || which == Op::Reverse) {
    int64_t& stride = kernel.strides[given.axis];
    kernel.offset = stride * (which == Op::Slice ? given.start : kernel.shape[given.axis] - 1);
    stride *= which == Op::Slice ? given.step : -1;
  }
  op.launch();
}

void copy(Lowering& op) {
  op.kernel.routine = Routine::Strided;
  op.kernel.shape[0] = op.kernel.items;
  op.kernel.strides[0] = 1;
  op.launch();
}

void along_axis(Lowering& op) {
  op.view_axis();
  op.kernel.offset = op.given().before;
  op.kernel.width = static_cast<int32_t>(op.given().weights.size());
  op.kernel.border = border_of(op.given().edge);
  std::ranges::copy(op.given().weights, op.kernel.weights);
  op.launch();
}

void scatter_add(Lowering& op) {
  Lowering base = op;
  copy(base);
  op.view_axis();
  op.kernel.other_extent = op.operands[1].elements();
  op.kernel.items = op.operands[2].elements();
  op.launch();
}

void update(Lowering& op) {
  Lowering base = op;
  copy(base);
  op.view_axis();
  op.kernel.other_extent = op.operands[1].shape[op.given().axis];
  op.kernel.other_element = element_of(op.operands.back().dtype);
  op.kernel.items = op.operands[1].elements();
  op.kernel.offset = op.given().start;
  op.kernel.step = op.given().step;
  op.launch();
}

void undeclared(Lowering& op) {
  throw std::logic_error(name_of(op.compute.op) + " is not declared");
}

void matmul(Lowering& op) {
  const Shape& shape = op.compute.type.shape;
  op.kernel.extent = op.first().shape.back();
  op.kernel.other_extent = shape[shape.size() - 2];
  op.kernel.inner = shape.back();
  op.launch();
}

Function combiner_of(const Lowering& op) {
  const Combiner with = op.given().with;
  return with == Combiner::Add   ? Function::Add
         : with == Combiner::Min ? Function::Min
                                 : Function::Max;
}

/// A kernel with one item for each chunk of each line.
Kernel chunk_kernel(Routine routine, Function function, DType dtype, const AxisView& view) {
  const int64_t chunks = (view.extent + kChunk - 1) / kChunk;
  return {.routine = routine,
          .function = function,
          .element = element_of(dtype),
          .items = view.outer * chunks * view.inner,
          .extent = view.extent,
          .other_extent = chunks,
          .inner = view.inner};
}

Slot workspace(const Lowering& op, DType dtype, int64_t elements) {
  op.plan.workspaces.push_back({dtype, {elements}});
  return kFirstWorkspace + op.plan.workspaces.size() - 1;
}

/// The merges alternate between the result and a work area, so that the last writes the result.
void sort(Lowering& op) {
  const auto extent = static_cast<uint64_t>(op.view_axis().extent);
  const int merges = std::countr_zero(std::bit_ceil(std::max<uint64_t>(extent, 2)));
  const Slot spare = merges > 1 ? workspace(op, op.first().dtype, op.kernel.items) : kResult;
  Slot runs = 0;
  for (int left = merges; left > 0; --left, op.kernel.step *= 2) {
    const Slot merged = left % 2 == 1 ? kResult : spare;
    op.launch(op.kernel, {runs}, merged);
    runs = merged;
  }
}

void fold(Lowering& op) {
  AxisView view = view_along(op.first().shape, op.given().axis);
  if (view.extent == 0) {
    // No chunk writes the result, so it has to be zeroed.
    op.kernel.routine = Routine::Fill;
    op.kernel.items = op.flaws.skips_empty_fold ? 0 : op.kernel.items;
    return op.launch();
  }
  for (Slot terms = 0; terms != kResult;) {
    const Kernel kernel =
        chunk_kernel(Routine::FoldChunks, combiner_of(op), op.first().dtype, view);
    view.extent = kernel.other_extent;
    const Slot totals = view.extent == 1 ? kResult : workspace(op, op.first().dtype, kernel.items);
    op.launch(kernel, {terms}, totals);
    terms = totals;
  }
}

void scan_into(const Lowering& op, Function function, DType dtype, const AxisView& view, Slot terms,
               Slot result) {
  Kernel kernel = chunk_kernel(Routine::ScanChunks, function, dtype, view);
  if (kernel.other_extent <= 1) {
    return op.launch(kernel, {terms}, result);
  }
  const Slot totals = workspace(op, dtype, kernel.items);
  const Slot carries = workspace(op, dtype, kernel.items);
  op.launch(chunk_kernel(Routine::FoldChunks, function, dtype, view), {terms}, totals);
  scan_into(op, function, dtype, {view.outer, kernel.other_extent, view.inner}, totals, carries);
  // The fault counts the chunks from the last index, and so misses one that holds one element.
  const int64_t counted = view.extent - (op.flaws.misses_last_carry ? 1 : 0);
  kernel.carried_chunks = (counted + kChunk - 1) / kChunk;
  op.launch(kernel, {terms, carries}, result);
}

void scan(Lowering& op) {
  scan_into(op, combiner_of(op), op.first().dtype, op.view_axis(), 0, kResult);
}

void segmented(Lowering& op) {
  const Type& lengths = op.operands[1];
  const Slot ends = workspace(op, lengths.dtype, lengths.elements());
  scan_into(op, Function::Add, lengths.dtype, {1, lengths.elements(), 1}, 1, ends);
  const AxisView view = op.view_axis();
  op.kernel.function = combiner_of(op);
  op.kernel.other_extent = lengths.elements();
  op.kernel.items = view.outer * lengths.elements() * view.inner;
  op.launch(op.kernel, {0, ends}, kResult);
}

struct Row {
  Op op;
  void (*queue)(Lowering&);
  Routine routine;
  Function function = Function::None;
};

constexpr auto kRows = std::to_array<Row>({
    {Op::Neg, plain, Routine::Map, Function::Neg},
    {Op::Abs, plain, Routine::Map, Function::Abs},
    {Op::Floor, plain, Routine::Map, Function::Floor},
    {Op::Sqrt, plain, Routine::Map, Function::Sqrt},
    {Op::Exp, plain, Routine::Map, Function::Exp},
    {Op::Log, plain, Routine::Map, Function::Log},
    {Op::Sin, plain, Routine::Map, Function::Sin},
    {Op::Cos, plain, Routine::Map, Function::Cos},
    {Op::Tanh, plain, Routine::Map, Function::Tanh},
    {Op::Erf, undeclared, Routine::Map},
    {Op::Atan, undeclared, Routine::Map},
    {Op::Not, plain, Routine::Map, Function::Not},
    {Op::Add, plain, Routine::Map, Function::Add},
    {Op::Sub, plain, Routine::Map, Function::Sub},
    {Op::Mul, plain, Routine::Map, Function::Mul},
    {Op::Div, plain, Routine::Map, Function::Div},
    {Op::Rem, plain, Routine::Map, Function::Rem},
    {Op::Min, plain, Routine::Map, Function::Min},
    {Op::Max, plain, Routine::Map, Function::Max},
    {Op::And, plain, Routine::Map, Function::And},
    {Op::Or, plain, Routine::Map, Function::Or},
    {Op::Xor, plain, Routine::Map, Function::Xor},
    {Op::Eq, compare, Routine::Compare, Function::Eq},
    {Op::Ne, compare, Routine::Compare, Function::Ne},
    {Op::Lt, compare, Routine::Compare, Function::Lt},
    {Op::Le, compare, Routine::Compare, Function::Le},
    {Op::Gt, compare, Routine::Compare, Function::Gt},
    {Op::Ge, compare, Routine::Compare, Function::Ge},
    {Op::Select, plain, Routine::Select},
    {Op::Cast, cast, Routine::Cast},
    {Op::StopGradient, copy, Routine::Strided},
    {Op::Fill, make, Routine::Fill},
    {Op::Iota, make, Routine::Iota},
    {Op::Reshape, copy, Routine::Strided},
    {Op::Transpose, strided, Routine::Strided},
    {Op::Broadcast, strided, Routine::Strided},
    {Op::Slice, strided, Routine::Strided},
    {Op::Reverse, strided, Routine::Strided},
    {Op::Concat, along_axis, Routine::Join},
    {Op::Pad, along_axis, Routine::Join},
    {Op::Fold, fold, Routine::FoldChunks},
    {Op::Scan, scan, Routine::ScanChunks},
    {Op::FoldSegments, segmented, Routine::FoldSegments},
    {Op::ScanSegments, segmented, Routine::ScanSegments},
    {Op::Gather, along_axis, Routine::Gather},
    {Op::ScatterAdd, scatter_add, Routine::ScatterAdd},
    {Op::Stencil, along_axis, Routine::Stencil},
    {Op::Matmul, matmul, Routine::Matmul},
    {Op::Alias, copy, Routine::Strided},
    {Op::Update, update, Routine::Update},
    {Op::SliceAt, along_axis, Routine::Window},
    {Op::UpdateAt, update, Routine::Update},
    {Op::Sort, sort, Routine::Merge},
    {Op::Fft, undeclared, Routine::Map},
    {Op::Gradient, undeclared, Routine::Map},
});
static_assert(covers_every_op(kRows));

}  // namespace

Plan lower(const Compute& compute, std::span<const Type> operands, Flaws flaws) {
  const Row& row = kRows[static_cast<size_t>(compute.op)];
  Plan plan;
  Lowering op{plan, compute, operands, flaws};
  op.kernel = {.routine = row.routine,
               .function = row.function,
               .element = element_of(compute.type.dtype),
               .other_element = operands.size() > 1 ? element_of(operands[1].dtype) : Element{},
               .items = compute.type.elements()};
  row.queue(op);
  return plan;
}

DType dtype_of(Element element) {
  return std::ranges::find(kElements, element, &std::pair<DType, Element>::second)->first;
}

void restrict_to_kernels(Capabilities& declared) {
  declared.dtypes_of(Op::ScatterAdd).erase(DType::U8);  // A GPU has no atomic addition of bytes.
  declared.huge_bytes = 0;
}

}  // namespace gpufuzz::kernels
