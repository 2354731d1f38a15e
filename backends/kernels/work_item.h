#pragma once

#include "backends/kernels/scalar.h"

// One piece of a kernel's work. Every device runs this same code.
namespace gpufuzz::kernels {

GPUFUZZ_ANYWHERE int64_t clamped(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

template <class T>
class WorkItem {
 public:
  GPUFUZZ_ANYWHERE WorkItem(const Kernel& kernel, int64_t index) : k_(kernel), i_(index) {}

  GPUFUZZ_ANYWHERE void run() const {
    switch (k_.routine) {
      case Routine::Map:
        return map();
      case Routine::Compare:
        static_cast<uint8_t*>(k_.out)[i_] = relate(k_.function, in(0)[i_], in(1)[i_]);
        return;
      case Routine::Select:
        return put(in(static_cast<const uint8_t*>(k_.in[0])[i_] != 0 ? 1 : 2)[i_]);
      case Routine::Cast:
        return put(k_.element == Element::Bool ? T(convert<bool>(k_.other_element, k_.in[0], i_))
                                               : convert<T>(k_.other_element, k_.in[0], i_));
      case Routine::Fill:
        return put(std::is_floating_point_v<T> ? static_cast<T>(k_.real)
                                               : static_cast<T>(k_.integer));
      case Routine::Iota:
        return put(static_cast<T>(position()));
      case Routine::Strided:
        return strided();
      case Routine::Join:
        return join();
      case Routine::Gather:
        return put(in(0)[at(index(position(), k_.extent - 1))]);
      case Routine::FoldChunks:
      case Routine::ScanChunks:
        return chunk();
      case Routine::FoldSegments:
      case Routine::ScanSegments:
        return combine(position() == 0 ? 0 : index(position() - 1, k_.extent),
                       index(position(), k_.extent), nullptr);
      case Routine::ScatterAdd:
        return add_atomically(out() + at(index(position(), k_.extent - 1)), in(2)[i_]);
      case Routine::Stencil:
        return stencil();
      case Routine::Matmul:
        return matmul();
      case Routine::Window:
        return put(in(0)[at(start(1) + position())]);
      case Routine::Update:
        out()[at(start(2) + position() * k_.step)] = in(1)[i_];
        return;
      case Routine::Merge:
        return merge();
    }
  }

 private:
  GPUFUZZ_ANYWHERE const T* in(int operand) const { return static_cast<const T*>(k_.in[operand]); }
  GPUFUZZ_ANYWHERE T* out() const { return static_cast<T*>(k_.out); }
  GPUFUZZ_ANYWHERE void put(T value) const { out()[i_] = value; }

  // Items are laid out as [outer, other_extent, inner].
  GPUFUZZ_ANYWHERE int64_t outer() const { return i_ / k_.inner / k_.other_extent; }
  GPUFUZZ_ANYWHERE int64_t position() const { return i_ / k_.inner % k_.other_extent; }
  /// Where this item's line of the first operand has a position.
  GPUFUZZ_ANYWHERE int64_t at(int64_t along) const {
    return (outer() * k_.extent + along) * k_.inner + i_ % k_.inner;
  }
  /// Clamped, so that a fault gives wrong values and never a stray access.
  GPUFUZZ_ANYWHERE int64_t index(int64_t which, int64_t highest) const {
    return clamped(convert<int64_t>(k_.other_element, k_.in[1], which), 0, highest);
  }

  /// Where `other_extent` positions start, if that operand is there to say so.
  GPUFUZZ_ANYWHERE int64_t start(int operand) const {
    if (k_.in[operand] == nullptr) {
      return k_.offset;
    }
    const auto given = convert<int64_t>(k_.other_element, k_.in[operand], 0);
    return clamped(given < 0 ? given + k_.extent : given, 0, k_.extent - k_.other_extent);
  }

  /// NaN goes last.
  GPUFUZZ_ANYWHERE static bool goes_before(T x, T y) {
    return relate(Function::Eq, x, x) && !(x >= y);
  }

  /// Moves one element to its place among those of its own sorted run and of the neighbouring one.
  GPUFUZZ_ANYWHERE void merge() const {
    const int64_t along = position();
    const int64_t line = i_ - along * k_.inner;
    const int64_t own = along & -k_.step;
    const int64_t other = own ^ k_.step;
    int64_t low = other;
    for (int64_t high = clamped(other + k_.step, 0, k_.extent); low < high;) {
      const int64_t middle = (low + high) / 2;
      const T seen = in(0)[line + middle * k_.inner];
      const bool passed =
          own < other ? goes_before(seen, in(0)[i_]) : !goes_before(in(0)[i_], seen);
      low = passed ? middle + 1 : low;
      high = passed ? high : middle;
    }
    out()[line + ((own & other) + along - own + low - other) * k_.inner] = in(0)[i_];
  }

  GPUFUZZ_ANYWHERE void map() const {
    const T x = in(0)[i_];
    const bool negates_flag = k_.element == Element::Bool && k_.function == Function::Not;
    put(negates_flag ? T(x == 0) : apply(k_.function, x, k_.in[1] != nullptr ? in(1)[i_] : x));
  }

  GPUFUZZ_ANYWHERE void strided() const {
    int64_t from = k_.offset;
    int64_t rest = i_;
    for (int axis = 3; axis >= 0; --axis) {
      from += rest % k_.shape[axis] * k_.strides[axis];
      rest /= k_.shape[axis];
    }
    put(in(0)[from]);
  }

  /// The first operand at `offset`, then the second if there is one, and zeros elsewhere.
  GPUFUZZ_ANYWHERE void join() const {
    const int64_t along = position() - k_.offset;
    const int64_t rest = k_.other_extent - k_.extent;
    if (along >= 0 && along < k_.extent) {
      put(in(0)[at(along)]);
    } else if (k_.in[1] != nullptr) {
      put(in(1)[(outer() * rest + along - k_.extent) * k_.inner + i_ % k_.inner]);
    } else {
      put(T{0});
    }
  }

  GPUFUZZ_ANYWHERE void chunk() const {
    const int64_t number = position();
    const bool carries = number > 0 && number < k_.carried_chunks;
    combine(number * kChunk, clamped((number + 1) * kChunk, 0, k_.extent),
            carries ? in(1) + i_ - k_.inner : nullptr);
  }

  GPUFUZZ_ANYWHERE void combine(int64_t first, int64_t last, const T* carry) const {
    const bool running = k_.routine == Routine::ScanChunks || k_.routine == Routine::ScanSegments;
    T total = carry != nullptr ? *carry : T{0};
    for (int64_t along = first, from = at(first); along < last; ++along, from += k_.inner) {
      const bool starts = along == first && carry == nullptr;
      total = starts ? in(0)[from] : apply(k_.function, total, in(0)[from]);
      if (running) {
        out()[from] = total;
      }
    }
    if (!running) {
      put(total);
    }
  }

  GPUFUZZ_ANYWHERE static T add_product(T sum, T x, T y) {
    return apply(Function::Add, sum, apply(Function::Mul, x, y));
  }

  GPUFUZZ_ANYWHERE void stencil() const {
    const int64_t start = at(0);
    const int64_t first = position() - k_.width / 2;
    T sum{0};
    for (int tap = 0; tap < k_.width; ++tap) {
      const int64_t along = first + tap;
      const int64_t inside = k_.border == Border::Wrap ? (along + k_.width * k_.extent) % k_.extent
                                                       : clamped(along, 0, k_.extent - 1);
      if (k_.border != Border::Zero || inside == along) {
        sum = add_product(sum, in(0)[start + inside * k_.inner], static_cast<T>(k_.weights[tap]));
      }
    }
    put(sum);
  }

  /// [any, other_extent, extent] times [any, extent, inner].
  GPUFUZZ_ANYWHERE void matmul() const {
    const T* row = in(0) + i_ / k_.inner * k_.extent;
    const T* column = in(1) + at(0);
    T sum{0};
    for (int64_t step = 0; step < k_.extent; ++step) {
      sum = add_product(sum, row[step], column[step * k_.inner]);
    }
    put(sum);
  }

  const Kernel& k_;
  int64_t i_;
};

/// Passes a number through a box on the device's heap, as compiled dynamic code does.
GPUFUZZ_ANYWHERE int64_t through_box(const Kernel& kernel, int64_t number) {
  Box* boxes = reinterpret_cast<Box*>(kernel.heap + 1);
  for (Box* box = boxes; box < boxes + kernel.heap_boxes; ++box) {
    if (swap_atomically(&box->taken, 1) == 0) {
      add_atomically(&kernel.heap->boxes_in_use, 1U);
      // Kernels on other streams use the box too, and a race checker sees no lock in `taken`.
      const auto low = static_cast<uint32_t>(number);
      swap_atomically(box->value, low);
      number += static_cast<int64_t>(swap_atomically(box->value, 0)) - low;
      if (kernel.frees_box) {
        add_atomically(&kernel.heap->boxes_in_use, ~0U);
        swap_atomically(&box->taken, 0);
      }
      return number;
    }
  }
  add_atomically(&kernel.heap->failures, 1U);
  return number;
}

template <class T>
GPUFUZZ_ANYWHERE void run_item(const Kernel& kernel, int64_t index) {
  WorkItem<T>(kernel, index == 0 && kernel.heap != nullptr ? through_box(kernel, index) : index)
      .run();
}

/// Calls `visit` with a value of the C++ type that stores the element.
template <class Visit>
void with_storage(Element element, Visit visit) {
  switch (element) {
    case Element::I32:
      return visit(int32_t{});
    case Element::U32:
      return visit(uint32_t{});
    case Element::I64:
      return visit(int64_t{});
    case Element::F32:
      return visit(float{});
    case Element::F64:
      return visit(double{});
    default:
      return visit(uint8_t{});
  }
}

}  // namespace gpufuzz::kernels
