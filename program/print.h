#pragma once

#include <string>

#include "program/case.h"

namespace gpufuzz {

/// The text format. Parsing it gives the case back.
std::string print_case(const Case& printed);

/// The settings and the statements, without a header.
std::string print_program(const Program& program);

/// One line, without its end; for a loop, its first.
std::string print_statement(const Statement& statement);

}  // namespace gpufuzz
