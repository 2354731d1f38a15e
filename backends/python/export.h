#pragma once

#include "backends/export/exporters.h"

// A Python worker runs a program by writing it as source, so its own code also writes the exports.
namespace gpufuzz::python {

Capabilities declared(const std::string& runtime, const std::string& device);

/// A script, and what a report on it says in the runtime's own terms.
struct Script {
  std::string text;
  std::string python;              ///< The interpreter that has the runtime.
  std::string product;             ///< "PyTorch".
  std::string compiler;            ///< "torch.compile", if the script uses one.
  std::vector<std::string> calls;  ///< Those that compute its values.
  std::vector<std::string> types;  ///< The element types that are worth naming in a title.
  /// The script in each further mode that the runtime's tracker asks about, by a label in Markdown.
  std::map<std::string, std::string> modes;
  std::string environment;  ///< Source that prints what that tracker wants to know of the machine.
};

Script describe_script(const Exported& exported);

std::string write_script(const Exported& exported);

}  // namespace gpufuzz::python
