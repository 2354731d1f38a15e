#pragma once

#include <string>

#include "program/case.h"

// The Haskell text of a program's values: the terms that src/Ops.hs and src/Lower.hs build.
namespace gpufuzz::accelerate {

/// One that cannot clash with a keyword, an import or another name of the case.
std::string variable(const Name& name);

std::string element_type(DType dtype);
std::string term_type(const Type& type);
/// That of all its outputs together.
std::string result_type_of(const Program& program);
std::string element_literal(Number number, DType dtype);

/// A pattern or an expression for any number of arrays; `in_acc` if it is part of a term.
std::string tuple(std::vector<std::string> items, bool in_acc);

/// The definition of `function`, from the program's inputs to its outputs.
std::string define_function(const std::string& function, const Program& program);

}  // namespace gpufuzz::accelerate
