#pragma once

#include <rapidcheck/Gen.h>

#include <memory>
#include <string_view>

#include "generators/options.h"

namespace gpufuzz {

struct GeneratedCase {
  std::string_view family;
  Case generated;
};

struct WeightedFamily {
  std::string_view family;
  rc::Gen<Case> generator;
};

/// The families that the options ask for, each as many times as its weight says. Throws as
/// CaseSource does.
std::vector<WeightedFamily> weighted_families(const GeneratorOptions& options);

/// The cases of a campaign. Case i depends only on the options, the seed and i, and any thread may
/// ask for any.
class CaseSource {
 public:
  /// Throws InputError on an unknown family, and EnvironmentError if the backend cannot run one
  /// that was asked for.
  CaseSource(const GeneratorOptions& options, uint64_t seed);

  GeneratedCase operator()(uint64_t index) const;

  /// The same program as `first`, which is case `index`, with other data and stress. Round 0 is
  /// `first` itself.
  GeneratedCase round_of(const GeneratedCase& first, uint64_t index, uint64_t round) const;

 private:
  std::shared_ptr<const std::vector<WeightedFamily>> choices_;
  std::shared_ptr<const GeneratorOptions> options_;
  uint64_t seed_;
};

/// Throws InputError unless it is the name of a family.
void check_family(const std::string& name);

}  // namespace gpufuzz
