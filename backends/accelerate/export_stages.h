#pragma once

#include "program/case.h"

// The parts of a program that become Accelerate functions of their own.
namespace gpufuzz::accelerate {

/// What the outputs depend on, or else what the named values do.
Program needed_part(Program program, const Names& instead = {});

/// The values that are neither read nor output.
Names discarded_values(const Program& program);

/// A step of a program whose outermost loops run on the host, as in src/Stages.hs.
struct Stage {
  /// The statements between two loops, or a loop's body, whose parameters are its first inputs.
  Program part;
  std::optional<Loop> repeated;
};

/// `program` has no stress.
std::vector<Stage> stages_of(const Program& program);

}  // namespace gpufuzz::accelerate
