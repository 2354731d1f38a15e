#pragma once

#include <string>

namespace gpufuzz::accelerate {

/// The definitions that an exported program's `code` needs: the worker's idioms, and the functions
/// that check results and apply stress.
std::string helpers_for(const std::string& code);

/// The imports of a program that has this `code`, helpers included, for a device or for "nofib".
std::string imports_for(const std::string& code, const std::string& device);

}  // namespace gpufuzz::accelerate
