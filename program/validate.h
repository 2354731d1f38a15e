#pragma once

#include <stdexcept>
#include <string>

#include "program/case.h"

namespace gpufuzz {

/// A program that has no meaning: it is ill-typed, past a limit, or its behaviour is undefined.
struct InvalidProgram : std::runtime_error {
  InvalidProgram(int at, const std::string& cause) : std::runtime_error(cause), line(at) {}
  int line;  ///< 0 if unknown.
};

/// Checks names, scopes, types and limits, and fills in the types of results.
/// Throws InvalidProgram.
void validate(Program& program);

/// About how many element operations one run of a validated program takes.
double work_of(const Program& program);

}  // namespace gpufuzz
