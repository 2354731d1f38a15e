#pragma once

#include <cstdint>

// What the host hands to a device. nvcc reads this too, so it is plain C++17.
namespace gpufuzz::kernels {

enum class Element : uint8_t { Bool, U8, I32, U32, I64, F32, F64 };

// clang-format off
enum class Function : uint8_t {
  None,
  Neg, Abs, Floor, Sqrt, Exp, Log, Sin, Cos, Tanh, Not,
  Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor,
  Eq, Ne, Lt, Le, Gt, Ge,
};

enum class Routine : uint8_t {
  Map, Compare, Select, Cast, Fill, Iota, Strided, Join, Gather,
  FoldChunks, ScanChunks, FoldSegments, ScanSegments, ScatterAdd, Stencil, Matmul,
  Window, Update, Merge,
};
// clang-format on

enum class Border : uint8_t { Zero, Clamp, Wrap };

/// Folds and scans work on chunks of this many elements, and then on the chunks' totals.
constexpr int64_t kChunk = 32;

/// The start of the heap on which kernels allocate. Its boxes follow it.
struct Heap {
  uint32_t boxes_in_use;
  uint32_t failures;
};
struct Box {
  uint32_t taken;
  uint32_t value[15];
};

/// One launch: `items` pieces of work that may be done in any order.
struct Kernel {
  Routine routine = Routine::Map;
  Function function = Function::None;
  Element element = Element::I32;
  Element other_element = Element::I32;  ///< Of indices, or of what is cast.
  int64_t items = 0;
  void* out = nullptr;
  const void* in[3] = {};

  // The first operand is [any, extent, inner]; the result, or the other operand, is
  // [any, other_extent, inner].
  int64_t extent = 1;
  int64_t other_extent = 1;
  int64_t inner = 1;

  int64_t offset = 0;  ///< Of a strided copy in its operand, or of a join's operand in its result.
  int64_t shape[4] = {1, 1, 1, 1};
  int64_t strides[4] = {};

  /// Of an update, which starts at `offset` unless an operand says where. For a merge, the length
  /// of the sorted runs, which is a power of two.
  int64_t step = 1;

  int32_t weights[9] = {};
  int32_t width = 0;
  Border border = Border::Zero;

  int64_t integer = 0;
  double real = 0;

  int64_t carried_chunks = 0;  ///< The chunks of a scan that start from the totals before them.

  Heap* heap = nullptr;  ///< Set if the kernel boxes a value.
  int64_t heap_boxes = 0;
  bool frees_box = true;
};

/// Whether it only changes part of what the kernel before it has written.
constexpr bool writes_part(const Kernel& kernel) {
  return kernel.routine == Routine::ScatterAdd || kernel.routine == Routine::Update;
}

}  // namespace gpufuzz::kernels
