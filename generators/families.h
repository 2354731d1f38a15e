#pragma once

#include <span>
#include <string_view>

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// Where several of a family's programs share a case without being asked for. A family that can be
/// interleaved can be packed on any backend, if --pack asks for that.
struct Packing {
  bool for_compilers = false;  ///< See Capabilities::pack.
  bool interleaved = false;    ///< See Capabilities::interleave.
};

/// One kind of program.
struct Family {
  std::string_view name;
  int weight;  ///< Its share of a campaign.
  bool (*runs_on)(const Capabilities&);
  Program (*build)(Random&, const GeneratorOptions&);  ///< Validated, and without stress.
  StressModes favourite;                               ///< What it was made to be run under.
  Packing packing;
  bool opt_in = false;  ///< It runs only if it is named.
};

/// Whether the options ask for huge arrays, which leave no room for a second worker.
bool wants_huge(const GeneratorOptions& options);

std::span<const Family> families();
Names family_names();

/// Inputs and one op on `dtype`; nothing if the draw gave none that is worth checking.
std::optional<Program> single_op_program(Random& random, const Capabilities& backend, Op op,
                                         DType dtype);

}  // namespace gpufuzz
