#pragma once

#include <string>
#include <vector>

namespace gpufuzz {

/// Reads a command line, without the program's name, and runs it. Throws InputError and
/// EnvironmentError.
int run_command_line(std::vector<std::string> arguments);

}  // namespace gpufuzz
