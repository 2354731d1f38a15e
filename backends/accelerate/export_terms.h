#pragma once

#include <string>

#include "program/case.h"

// The Haskell text of a program's values: the terms that src/Ops.hs and src/Lower.hs build.
namespace gpufuzz::accelerate {

/// One that cannot clash with a keyword, an import or another name of the case.
std::string variable(const Name& name);

Names variables(const std::vector<Carried>& carried, Name Carried::*member);

std::string element_type(DType dtype);
std::string term_type(const Type& type);
std::string element_literal(Number number, DType dtype);

/// A pattern or an expression for any number of arrays; `in_acc` if it is part of a term.
std::string tuple(std::vector<std::string> items, bool in_acc);

/// The definition of `function`, from the program's inputs to its outputs.
std::string define_function(const std::string& function, const Program& program);

/// Accelerate's names for what the program does, each once.
Names functions_called(const Program& program);

}  // namespace gpufuzz::accelerate
