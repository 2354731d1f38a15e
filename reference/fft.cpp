#include <complex>
#include <numbers>

#include "reference/ball.h"
#include "reference/call.h"

namespace gpufuzz::rules {
namespace {

/// With 11 bits more than a double, our own error is a small part of one of its roundings.
using Complex = std::complex<long double>;
using Signal = std::vector<Complex>;

Complex turned(int64_t part, int64_t whole) {
  return std::polar(1.0L, -2 * std::numbers::pi_v<long double> * part / whole);
}

/// Without the care for infinities that makes the library's product slow.
Complex times(Complex x, Complex y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

/// Bluestein's method: a transform of any length, as a convolution whose length is a power of two.
class Transform {
 public:
  explicit Transform(int64_t length) : filter_(std::bit_ceil<uint64_t>(2 * length)) {
    const int64_t wide = std::ssize(filter_);
    for (int64_t i = 0; i < wide / 2; ++i) {
      roots_.push_back(turned(i, wide));
    }
    for (int64_t i = 0; i < length; ++i) {
      chirp_.push_back(turned(i * i % (2 * length), 2 * length));
      filter_[i] = filter_[(wide - i) % wide] = std::conj(chirp_[i]);
    }
    filter_ = by_halves(std::move(filter_));
  }

  Signal operator()(Signal line) const {
    std::ranges::transform(line, chirp_, line.begin(), times);
    line.resize(filter_.size());
    line = by_halves(std::move(line));
    std::ranges::transform(line, filter_, line.begin(),
                           [](Complex x, Complex y) { return std::conj(times(x, y)); });
    line = by_halves(std::move(line));
    line.resize(chirp_.size());
    std::ranges::transform(line, chirp_, line.begin(), [&](Complex x, Complex y) {
      return times(std::conj(x), y) / static_cast<long double>(filter_.size());
    });
    return line;
  }

 private:
  /// Stockham's form, which needs no reordering.
  Signal by_halves(Signal from) const {
    Signal to(from.size());
    const size_t half = from.size() / 2;
    for (size_t stride = 1; stride <= half; stride *= 2) {
      for (size_t i = 0; i < half; ++i) {
        const size_t group = i & ~(stride - 1);
        to[i + group] = from[i] + from[i + half];
        to[i + group + stride] = times(from[i] - from[i + half], roots_[group]);
      }
      from.swap(to);
    }
    return from;
  }

  Signal roots_;
  Signal chirp_;
  Signal filter_;
};

}  // namespace

Array fft(const Call& call) {
  // Bluestein's method makes three transforms of up to 4n, and each of their levels can add about
  // five roundings to the error of the whole line, measured by its norm.
  constexpr double kRoundingsPerLevel = 3 * 5;
  const Array& x = call[0];
  const int64_t length = x.type.shape[x.type.rank() - 2];
  const auto n = static_cast<double>(length);
  const Rounding rounding(x.type.dtype, Op::Fft, call.accuracy);
  const Transform transform(length);
  Array result(x.type);
  for (int64_t first = 0; first < x.size(); first += 2 * length) {
    Signal line;
    double spread = 0;
    long double energy = 0;
    for (int64_t i = first; i < first + 2 * length; i += 2) {
      energy += std::norm(line.emplace_back(x.reals[i], x.reals[i + 1]));
      spread += x.radius(i) + x.radius(i + 1);
    }
    const double norm = static_cast<double>(std::sqrt(n * energy)) + spread;
    spread +=
        kRoundingsPerLevel * std::log2(4 * n) * (rounding.relative * norm + n * rounding.underflow);
    const bool bounded = norm * n + spread < rounding.largest;
    line = transform(std::move(line));
    for (int64_t i = 0; i < 2 * length; ++i) {
      const auto value = static_cast<double>(i % 2 == 0 ? line[i / 2].real() : line[i / 2].imag());
      result.set(first + i, bounded ? rounding.round(value, spread) : kUnknownBall);
    }
  }
  return result;
}

}  // namespace gpufuzz::rules
