#pragma once

#include <filesystem>
#include <string>

#include "backends/export/exporters.h"

namespace gpufuzz {

/// Who writes a standalone program.
struct ExportChoice {
  std::string backend;  ///< NAME[:DEVICE], unless there is a `worker`.
  std::string worker;   ///< The command of the user's own, which has `declared` that it exports.
  const Capabilities* declared = nullptr;
  bool full = false;  ///< Even a small case that always fails gets repeated runs.
  std::string nofib;  ///< As in Exported.
};

/// A standalone program that runs the case, which was read from `path`, and exits with 1 if it sees
/// the bug. The runtime of a backend need not be installed. Throws InputError.
Script export_case(const Case& read, const std::filesystem::path& path, const ExportChoice& choice);

}  // namespace gpufuzz
