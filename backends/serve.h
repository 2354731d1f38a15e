#pragma once

#include <functional>
#include <span>

#include "backends/messages.h"

// A worker's side of docs/protocol.md, for the workers that are written in C++.
namespace gpufuzz {

struct Served {
  Capabilities declared;
  /// Gets the inputs, and appends the outputs.
  std::function<Report(const Program&, const Run&, std::span<const uint8_t>, Bytes&)> run;
};

/// A worker's whole main(). `start` throws EnvironmentError if the runtime cannot run here.
int serve(const std::function<Served(const Start&)>& start);

}  // namespace gpufuzz
