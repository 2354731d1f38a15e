#pragma once

#include "harness/suite/suite_results.h"

namespace gpufuzz::exec {

struct SuiteOptions {
  std::vector<std::string> pytest;  ///< The command, without any arguments.
  Environment checker;              ///< Empty if tests are to be stressed instead.
  RaceScope scope = RaceScope::All;
  std::filesystem::path corpus;  ///< Empty for none.
};

/// Judges each test that the process at the other end of `socket` offers, until it ends.
void check_tests(int socket, const SuiteOptions& options, SuiteResults& results);

}  // namespace gpufuzz::exec
