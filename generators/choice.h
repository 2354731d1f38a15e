#pragma once

#include "generators/options.h"

namespace gpufuzz {

/// What a command line says about the cases to generate.
struct GenerationChoice {
  std::vector<std::string> families;
  std::optional<StressModes> stress;  ///< Those asked for by name; otherwise all that there are.
  std::optional<int64_t> statements;
  std::optional<int64_t> elements;
  std::optional<int64_t> pack;
  Ops skipped_ops;
  std::optional<Case> from;
  bool recipes = true;

  /// Throws EnvironmentError if the backend lacks a stress mode that was asked for by name.
  GeneratorOptions for_backend(const Capabilities& backend) const;

  /// As flags, in a spelling that is the same for equal choices.
  std::vector<std::string> flags() const;
};

}  // namespace gpufuzz
