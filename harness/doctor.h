#pragma once

#include "harness/target.h"
#include "reports/console.h"

namespace gpufuzz {

/// `gpufuzz doctor`: which backends work on this machine, and why the others do not.
int list_backends(Console& console);

/// `gpufuzz doctor --worker` or `--backend`: tries everything that the worker declares, one op or
/// statement at a time, and says what it gets wrong.
int examine_worker(const TargetChoice& choice, Console& console);

}  // namespace gpufuzz
