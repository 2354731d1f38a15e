#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>

namespace gpufuzz {

/// SplitMix64. Stored cases name seeds, so its sequence is part of the case format; the standard
/// distributions differ between libraries and cannot be used.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// In [0, count).
  uint64_t below(uint64_t count) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(next()) * count) >> 64);
  }

  /// What below() gives, in arithmetic that vector units have.
  uint64_t below_narrow(uint32_t count) {
    const uint64_t bits = next();
    return ((bits >> 32) * count + ((bits & UINT32_MAX) * count >> 32)) >> 32;
  }

  /// In [low, high].
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(below(static_cast<uint64_t>(high - low) + 1));
  }

  /// In [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }

  bool chance(double probability) { return unit() < probability; }

  /// In [low, high), with every order of magnitude as likely as every other.
  double log_uniform(double low, double high) { return low * std::pow(high / low, unit()); }

  /// One of `choices`, which is not empty.
  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), static_cast<int64_t>(below(std::size(choices))));
  }

 private:
  uint64_t state_;
};

/// A seed that depends on both arguments and resembles neither.
inline uint64_t mix_seeds(uint64_t first, uint64_t second) {
  return Random(Random(first).next() ^ second).next();
}

}  // namespace gpufuzz
