#pragma once

#include "harness/run/command_run.h"
#include "harness/triage/known/signature.h"

namespace gpufuzz::exec {

struct Explanation {
  /// For each action, what it hit in the failing run and where the program asked for that.
  std::string text;
  /// For each action its mode, the work that it hit and the function that asked for that work.
  /// These are the same for the same bug in another round or at another size.
  std::vector<Pattern> hits;
};

Explanation explain(const Actions& actions, const Run& failing);

}  // namespace gpufuzz::exec
