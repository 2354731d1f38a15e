#pragma once

#include <span>
#include <stdexcept>

#include "program/capabilities.h"
#include "reference/array.h"

namespace gpufuzz {

/// An op whose result the case format leaves undefined, such as a division by zero.
struct UndefinedBehaviour : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One validated op with its operands.
struct Call {
  const Compute& compute;
  std::span<const SharedArray> operands;
  const Accuracy& accuracy;

  const Array& operator[](size_t i) const { return *operands[i]; }
  const Attributes& attributes() const { return compute.attributes; }
};

/// Throws UndefinedBehaviour. A gradient needs the statements before it; see Interpreter.
Array evaluate_op(const Call& call);

/// An exact integer result as an element: unsigned types wrap, and signed ones must not overflow.
class IntegerRange {
 public:
  explicit IntegerRange(DType dtype) : lowest_(lowest_of(dtype)), highest_(highest_of(dtype)) {}

  bool contains(__int128_t value) const { return lowest_ <= value && value <= highest_; }

  /// Only unsigned types keep less than all bits.
  int64_t wrap(int64_t value) const { return value & (lowest_ == 0 ? highest_ : -1); }

  int64_t fit(__int128_t value) const {
    if (lowest_ == 0) {
      return wrap(static_cast<int64_t>(value));
    }
    if (!contains(value)) {
      throw UndefinedBehaviour("a signed integer overflows, or could in some order");
    }
    return static_cast<int64_t>(value);
  }

 private:
  int64_t lowest_;
  int64_t highest_;
};

/// The elements of an array of indices, each checked to be determined and in [0, limit).
const std::vector<int64_t>& checked_indices(const Array& indices, int64_t limit);

/// Where slice, update, slice_at or update_at starts on its axis. `start` is the last operand.
int64_t start_of(const Compute& compute, const Array* start, int64_t size, int64_t extent);

// The rules in evaluate_op's table, by the file that holds them.
namespace rules {

// elementwise.cpp
Array negate(const Call& call);
Array absolute(const Call& call);
Array real_function(const Call& call);
Array add(const Call& call);
Array subtract(const Call& call);
Array multiply(const Call& call);
Array divide(const Call& call);
Array extreme(const Call& call);
Array bitwise(const Call& call);
Array compare(const Call& call);
Array select(const Call& call);
Array cast(const Call& call);

// layout.cpp
Array copy(const Call& call);
Array fill(const Call& call);
Array iota(const Call& call);
Array transpose(const Call& call);
Array broadcast(const Call& call);
Array slice(const Call& call);
Array reverse(const Call& call);
Array concat(const Call& call);
Array pad(const Call& call);
Array gather(const Call& call);
Array slice_at(const Call& call);
Array update(const Call& call);
Array sort(const Call& call);

// sums.cpp
Array fold(const Call& call);
Array scan(const Call& call);
Array scatter_add(const Call& call);
Array stencil(const Call& call);
Array matmul(const Call& call);

// fft.cpp
Array fft(const Call& call);

}  // namespace rules
}  // namespace gpufuzz
