#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "program/types.h"

namespace gpufuzz {

constexpr double kUndetermined = std::numeric_limits<double>::infinity();

/// Every result that a correct runtime can give lies within `radius` of `value`.
struct Ball {
  double value = 0;
  double radius = 0;  ///< 0 if there is one right answer; kUndetermined if any answer passes.
};

/// Bounds on the terms of the sums that made an array, in any of its elements.
struct Terms {
  double reach = 0;  ///< Their magnitudes add up to at most this.
  double grain = 0;  ///< Each is a multiple of this power of two; 0 if any is inexact.
};

/// The type in which the reference holds elements that are stored as `Stored`.
template <class Stored>
using Held = std::conditional_t<std::is_integral_v<Stored>, int64_t, double>;

template <class Stored>
Held<Stored> held_as(Stored element) {
  return static_cast<Held<Stored>>(element);
}

/// What the reference knows about an array.
struct Array {
  /// All zeros.
  explicit Array(Type of);

  Type type;
  std::vector<int64_t> integers;  ///< Unless it is a float array.
  std::vector<double> reals;      ///< If it is.
  std::vector<double> radii;      ///< Empty while all are 0. An integer's is 0 or kUndetermined.
  std::optional<Terms> terms;     ///< See allow_for_regrouping().
  /// For integers that are undetermined to their readers, but not as outputs: all that they may be.
  std::map<int64_t, std::vector<int64_t>> choices;

  int64_t size() const { return std::ssize(integers) + std::ssize(reals); }
  double radius(int64_t i) const { return radii.empty() ? 0 : radii[i]; }
  Ball ball(int64_t i) const { return {reals[i], radius(i)}; }
  Number number(int64_t i) const {
    return reals.empty() ? Number{.integer = integers[i]} : Number{.real = reals[i]};
  }
  double as_double(int64_t i) const {
    return reals.empty() ? static_cast<double>(integers[i]) : reals[i];
  }

  /// The integers or the reals, by their type.
  template <class T>
  std::span<T> held() {
    return std::get<std::vector<T>&>(std::tie(integers, reals));
  }
  template <class T>
  std::span<const T> held() const {
    return std::get<const std::vector<T>&>(std::tie(integers, reals));
  }

  void set_radius(int64_t i, double to) {
    if (to != 0 && radii.empty()) {
      radii.resize(size());
    }
    if (!radii.empty()) {
      radii[i] = to;
    }
  }
  void set(int64_t i, Ball to) {
    reals[i] = to.value;
    set_radius(i, to.radius);
  }
  void copy_element(int64_t i, const Array& source, int64_t from) {
    if (reals.empty()) {
      integers[i] = source.integers[from];
    } else {
      reals[i] = source.reals[from];
    }
    set_radius(i, source.radius(from));
  }
};

using SharedArray = std::shared_ptr<const Array>;

/// The array whose elements are exactly those in `bytes`.
Array array_from_bytes(const Type& type, const uint8_t* bytes);

/// Of its values, whatever their radii. It is 0 if there are none, and NaN if any is.
double largest_magnitude(const Array& array);

/// The nearest elements to the array's values.
Bytes array_to_bytes(const Array& array);

}  // namespace gpufuzz
