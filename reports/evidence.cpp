#include "reports/evidence.h"

#include <algorithm>

namespace gpufuzz {
namespace {

constexpr int64_t kMostSamples = 96;
constexpr int64_t kCloseupElements = 8;

}  // namespace

WrongValues sample_values(const Mismatch& mismatch) {
  const Array& expected = *mismatch.expected.array;
  const int64_t size = expected.size();
  const auto is_wrong = [&](int64_t i) {
    return !accepts(expected, i, mismatch.actual->number(i));
  };
  const auto sample = [&](int64_t i) {
    return SampledElement{i, format_element(expected.number(i), expected.type.dtype),
                          format_element(mismatch.actual->number(i), expected.type.dtype),
                          is_wrong(i)};
  };
  WrongValues values{mismatch.expected.name, format_type(expected.type), size, mismatch.wrong};
  const int64_t stretches = std::min(size, kMostSamples);
  for (int64_t stretch = 0; stretch < stretches; ++stretch) {
    const int64_t begin = stretch * size / stretches;
    const int64_t end = (stretch + 1) * size / stretches;
    int64_t i = begin;
    while (i < end && !is_wrong(i)) {
      ++i;
    }
    values.overview.push_back(sample(i < end ? i : begin));
  }
  const int64_t from = std::max<int64_t>(std::min(mismatch.first - 2, size - kCloseupElements), 0);
  for (int64_t i = from; i < std::min(from + kCloseupElements, size); ++i) {
    values.closeup.push_back(sample(i));
  }
  return values;
}

std::vector<MemorySample> sample_memory(const std::vector<uint64_t>& bytes) {
  std::vector<MemorySample> samples;
  const uint64_t count = std::min<uint64_t>(bytes.size(), kMostSamples);
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t pass = i == 0 ? 0 : i * (bytes.size() - 1) / (count - 1);
    samples.push_back({pass, bytes[pass]});
  }
  return samples;
}

}  // namespace gpufuzz
