#pragma once

// For a C++ runtime that tests itself with RapidCheck. docs/property-tests.md is the guide.

#include <cstring>
#include <functional>

#include "generators/family_generator.h"

namespace gpufuzz {

/// Straight-line programs of `ops`, among which must be add, on `dtypes`. Throws EnvironmentError
/// if no program can be made of those.
rc::Gen<Case> cases(Ops ops, DTypes dtypes, const Accuracy& accuracy = {});

/// The cases of a campaign with these options, with any loops, hints and stress that they allow.
rc::Gen<Case> cases(const GeneratorOptions& options);

/// A dense array in row-major order.
struct HostArray {
  Type type;
  Bytes bytes;

  /// Throws InputError unless `Element` has the size of the array's own type.
  template <class Element>
  std::vector<Element> values() const {
    if (sizeof(Element) != size_of(type.dtype)) {
      throw InputError("an array of " + name_of(type.dtype) + " is read as another type");
    }
    std::vector<Element> elements(type.elements());
    std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(elements.data()));
    return elements;
  }
};

template <class Element>
Bytes bytes_of(const std::vector<Element>& elements) {
  const auto* first = reinterpret_cast<const uint8_t*>(elements.data());
  return {first, first + elements.size() * sizeof(Element)};
}

/// Returns the elements of an op's result, whose type is `op.type`.
using RunOp = std::function<Bytes(const Compute& op, const std::vector<HostArray>& operands)>;

/// Runs a case without loops op by op, and compares its outputs with the reference's. Returns ""
/// if they agree, and otherwise words such as "y[3] is -2, expected 14; 1 of 4 elements is wrong".
std::string mismatch_of(const Case& tried, const RunOp& run, const Accuracy& accuracy = {});

}  // namespace gpufuzz
