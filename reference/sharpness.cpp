#include "reference/sharpness.h"

#include <algorithm>
#include <cmath>

namespace gpufuzz {
namespace {

/// A result that cancels to zero has no scale of its own.
constexpr double kLeastScale = 1.0 / 64;

double median_magnitude(const Array& array) {
  std::vector<double> magnitudes;
  for (const double value : array.reals) {
    if (value != 0 && std::isfinite(value)) {
      magnitudes.push_back(std::abs(value));
    }
  }
  if (magnitudes.empty()) {
    return 0;
  }
  const auto middle = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

}  // namespace

int64_t blurred_count(const Array& array, double share) {
  if (!is_float(array.type.dtype)) {
    return std::ranges::count(array.radii, kUndetermined) - std::ssize(array.choices);
  }
  const double half_the_digits = std::sqrt(FloatFormat(array.type.dtype).epsilon);
  const auto count_at = [&](double scale) {
    int64_t count = 0;
    for (int64_t i = 0; i < std::ssize(array.radii); ++i) {
      const double most = std::max(half_the_digits * scale, share * std::abs(array.reals[i]));
      count += array.radii[i] > most || array.radii[i] == kUndetermined ? 1 : 0;
    }
    return count;
  };
  // Nearly every array is sharp at any scale, which saves finding its median.
  return count_at(kLeastScale) == 0 ? 0 : count_at(std::max(kLeastScale, median_magnitude(array)));
}

}  // namespace gpufuzz
