#pragma once

#include <string>
#include <vector>

#include "reference/compare.h"

// What a failing run showed, cut down to what a picture can hold.
namespace gpufuzz {

struct SampledElement {
  int64_t index = 0;
  std::string expected;  ///< As format_element() spells it.
  std::string actual;
  bool wrong = false;
};

/// The first output that has a wrong element.
struct WrongValues {
  std::string name;
  std::string type;
  int64_t elements = 0;
  int64_t wrong = 0;
  /// One element from each of some equal stretches of the array: a wrong one, if it has any.
  std::vector<SampledElement> overview;
  std::vector<SampledElement> closeup;  ///< The neighbours of the first wrong one.
};

WrongValues sample_values(const Mismatch& mismatch);

struct MemorySample {
  uint64_t pass = 0;
  uint64_t bytes = 0;
};

struct MemoryUse {
  uint64_t granule = 1;                ///< What the backend rounds arrays up to.
  std::vector<MemorySample> measured;  ///< By the runtime, at a loop's `measure`.
};

/// Evenly spaced samples of what was measured in each pass, the first and the last included.
std::vector<MemorySample> sample_memory(const std::vector<uint64_t>& bytes);

}  // namespace gpufuzz
