#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/capabilities.h"

namespace gpufuzz {

/// With a seed and an index, these decide a case.
struct GeneratorOptions {
  Capabilities backend;               ///< Less any ops that are to be skipped.
  std::vector<std::string> families;  ///< Empty for all that the backend can run.
  StressModes stress = StressModes::all();
  std::optional<int64_t> statements;  ///< Value statements.
  std::optional<int64_t> elements;    ///< Of the arrays that a case starts from.
  std::optional<Case> from;           ///< A case to stay close to, in place of the families.
  std::optional<int64_t> pack;        ///< Independent programs in a case.
  bool recipes = true;                ///< See recipes/recipes.h.
  /// RapidCheck's size, from 0 to 100. Below that, programs are shorter and their arrays smaller.
  int size = 100;
};

}  // namespace gpufuzz
