#pragma once

// Finds the frames of a stack that belong to the user's code or to a library, and not to the
// framework through which they reached the driver.

#include <filesystem>

#include "backends/races/report.h"

namespace gpufuzz::exec {

enum class Framework : uint8_t { None, Torch, Cupy };

struct Place {
  /// The lines of a stack, innermost first: the own frames, and then the framework's.
  std::vector<std::string> own;
  std::vector<std::string> through;
  std::string label;  ///< "loader.py:148", for a line of text.
  /// Stays the same when lines are added above it, and when the program moves to another folder.
  std::string identity;
  Framework framework = Framework::None;
};

/// `directory` is where the program ran. Source files are read if they are still there.
Place place_of(const races::Origin& origin, const std::filesystem::path& directory);

/// "at::native::fill_kernel", without its template arguments and its parameters.
std::string short_name(const std::string& mangled);

}  // namespace gpufuzz::exec
