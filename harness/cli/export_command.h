#pragma once

#include <CLI/CLI.hpp>
#include <functional>

namespace gpufuzz {

/// Adds `export`. If it is chosen, `action` is set to what runs it and returns the exit status.
void add_export_command(CLI::App& app, std::function<int()>& action);

}  // namespace gpufuzz
