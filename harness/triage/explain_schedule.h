#pragma once

#include "harness/run/command_run.h"

namespace gpufuzz::exec {

struct Explanation {
  /// For each action, what it hit in the failing run and where the program asked for that.
  std::string text;
  /// The modes and the names alone: the same for the same bug in another round or at another size.
  std::string signature;
};

Explanation explain(const Actions& actions, const Run& failing);

}  // namespace gpufuzz::exec
