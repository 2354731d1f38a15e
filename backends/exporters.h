#pragma once

#include <string>
#include <vector>

#include "reference/interpreter.h"

namespace gpufuzz {

/// What a standalone program is written from.
struct Exported {
  const Case& source;
  std::string device;              ///< As in NAME:DEVICE; empty for the runtime's GPU.
  std::vector<Expected> expected;  ///< For each data set.
};

struct Exporter {
  std::string_view backend;
  Accuracy (*accuracy)();                 ///< The loosest that its worker declares.
  std::string (*write)(const Exported&);  ///< Throws InputError on what the runtime lacks.
};

/// For a NAME without a device. Throws InputError if there is none.
const Exporter& exporter_for(const std::string& backend);

}  // namespace gpufuzz
