#pragma once

#include <functional>
#include <span>

#include "backends/protocol/messages.h"
#include "backends/protocol/outputs.h"

// A worker's side of docs/protocol.md, for the workers that are written in C++.
namespace gpufuzz {

struct Served {
  Capabilities declared;
  /// Gets the inputs, and appends the outputs.
  std::function<Report(const Program&, const Run&, std::span<const uint8_t>, Outputs&)> run;
  /// If it is set, it is told of the memory in which the inputs of most runs will lie.
  std::function<void(std::span<uint8_t>)> share;
};

/// A worker's whole main(). `start` throws EnvironmentError if the runtime cannot run here.
int serve(const std::function<Served(const Start&)>& start);

}  // namespace gpufuzz
