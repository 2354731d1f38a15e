#pragma once

#include <span>
#include <string_view>

#include "generators/options.h"
#include "program/random.h"

namespace gpufuzz {

/// When several of a family's programs share a case.
enum class Packing : uint8_t {
  Never,
  OnRequest,
  ForCompilers,  ///< Also unasked, since its programs test them.
};

/// One kind of program.
struct Family {
  std::string_view name;
  int weight;  ///< Its share of a campaign.
  bool (*runs_on)(const Capabilities&);
  Program (*build)(Random&, const GeneratorOptions&);  ///< Validated, and without stress.
  StressModes favourite;                               ///< What it was made to be run under.
  Packing packing = Packing::Never;
  bool opt_in = false;  ///< It runs only if it is named.
};

/// One program of the family; where the options or the backend ask for that, several independent
/// ones.
Program build_packed(const Family& family, Random& random, const GeneratorOptions& options);

/// Whether the options ask for huge arrays, which leave no room for a second worker.
bool wants_huge(const GeneratorOptions& options);

std::span<const Family> families();
Names family_names();

/// Inputs and one op on `dtype`; nothing if the draw gave none that is worth checking.
std::optional<Program> single_op_program(Random& random, const Capabilities& backend, Op op,
                                         DType dtype);

}  // namespace gpufuzz
