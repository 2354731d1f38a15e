#pragma once

#include <span>
#include <string_view>

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// One kind of program.
struct Family {
  std::string_view name;
  int weight;  ///< Its share of a campaign.
  bool (*runs_on)(const Capabilities&);
  Program (*build)(Random&, const GeneratorOptions&);  ///< Validated, and without stress.
  StressModes favourite;                               ///< What it was made to be run under.
};

std::span<const Family> families();

/// Inputs and one op on `dtype`; nothing if the draw gave none that is worth checking.
std::optional<Program> single_op_program(Random& random, const Capabilities& backend, Op op,
                                         DType dtype);

}  // namespace gpufuzz
