#pragma once

#include <string>
#include <vector>

#include "backends/protocol/process.h"
#include "reference/interpreter.h"

namespace gpufuzz {

/// What a standalone program is written from.
struct Exported {
  const Case& source;
  std::string runtime;
  std::string device;               ///< As in NAME:DEVICE; empty for the runtime's GPU.
  std::vector<Expected> expected;   ///< For each data set.
  std::vector<std::string> worker;  ///< The command of the user's own, if that is to write it.
  bool brief = false;  ///< It fails every time, so a few lines that run it once may do.
  std::string nofib;   ///< If not empty, the module of Accelerate's test suite to write instead.
};

/// A standalone program, and what a report on it says in the runtime's own terms.
struct Script {
  std::string text;
  std::string file;      ///< The name to save it under.
  std::string language;  ///< For a block of code in Markdown.
  /// For the absolute path of that file. The last command runs the program, and the others build
  /// it.
  std::function<std::vector<Launch>(const std::filesystem::path&)> commands;
  std::string product;             ///< "PyTorch".
  std::string compiler;            ///< "torch.compile", if the script uses one.
  std::vector<std::string> calls;  ///< Those that compute its values.
  std::vector<std::string> types;  ///< The element types that are worth naming in a title.
  /// The script in each further mode that the runtime's tracker asks about, by a label in Markdown.
  std::map<std::string, std::string> modes;
  std::string environment;  ///< Source that prints what that tracker wants to know of the machine.
};

struct Exporter {
  std::string_view backend;
  /// What it can write, with the accuracy that its worker declares. It needs no runtime.
  Capabilities (*declared)(const std::string& runtime, const std::string& device);
  Script (*write)(const Exported&);  ///< Throws InputError on what the runtime lacks.
};

/// For a NAME without a device. Throws InputError if there is none.
const Exporter& exporter_for(const std::string& backend);

bool has_exporter(const std::string& backend);

/// Comment lines that say what the case is and what it was seen with.
std::string comment_on(const Exported& exported, const std::string& marker);

/// The word of a shell that runs a command under the preloaded library.
std::string preload_command();

/// The same for a command that no shell starts.
Environment with_preload(Environment environment);

/// The words in the environment variable, or else those of `usual`, and then the arguments.
Names tool_command(const char* variable, const std::string& usual, const Names& arguments);

/// What gpufuzz_memory takes for the marker.
uint32_t marker_word(Marker marker);

/// The radii around array_to_bytes(), which rounds the centres. Empty if all are 0.
std::vector<double> stored_radii(const Array& array);

}  // namespace gpufuzz
