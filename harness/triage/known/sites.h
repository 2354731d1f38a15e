#pragma once

#include <functional>
#include <span>

#include "program/case.h"

// What a signature can say about one statement.
namespace gpufuzz {

/// An input, an op, a loop or an output of a validated program, which has to outlive it.
struct Site {
  const Statement* statement = nullptr;
  Name key;                      ///< Tells it from the others, also in a variant of the program.
  std::vector<Type> arrays;      ///< Those that it reads and writes.
  bool crosses_streams = false;  ///< It is an op that reads a value from another stream.

  const Compute* op() const { return statement->as<Compute>(); }
};

std::vector<Site> sites_of(const Program& program);

/// One respect in which statements differ. It has either words or numbers as its values.
struct Aspect {
  std::string name;
  std::function<std::string(const Site&)> word;  ///< Empty where the aspect does not apply.
  std::function<int64_t(const Site&)> number;    ///< Negative where it does not apply.
};

/// If a variant passes and differs in several aspects, the first in this order gets the blame.
std::span<const Aspect> aspects();

/// Throws InputError if there is none of that name.
const Aspect& aspect_named(std::string_view name);

}  // namespace gpufuzz
