#pragma once

#include <string>
#include <vector>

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
};

struct Exporter {
  std::string_view backend;
  /// What it can write, with the accuracy that its worker declares. It needs no runtime.
  Capabilities (*declared)(const std::string& runtime, const std::string& device);
  std::string (*write)(const Exported&);  ///< Throws InputError on what the runtime lacks.
};

/// For a NAME without a device. Throws InputError if there is none.
const Exporter& exporter_for(const std::string& backend);

/// Comment lines that say what the case is and what it was seen with.
std::string comment_on(const Exported& exported, const std::string& marker);

/// The word of a shell that runs a command under the preloaded library.
std::string preload_command();

/// What gpufuzz_memory takes for the marker.
uint32_t marker_word(Marker marker);

/// The radii around array_to_bytes(), which rounds the centres. Empty if all are 0.
std::vector<double> stored_radii(const Array& array);

}  // namespace gpufuzz
