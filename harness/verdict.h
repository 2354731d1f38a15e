#pragma once

#include <optional>
#include <string>

#include "harness/trial.h"
#include "reference/compare.h"

namespace gpufuzz {

/// What one run says about the runtime.
struct Verdict {
  std::optional<Kind> kind;  ///< Nothing if it passed.
  std::string detail;        ///< One line.
  std::optional<Mismatch> mismatch;
  uint64_t run = 0;
  StressCounts stress;
  bool excused = false;  ///< It ran out of memory as its contract allows, so nothing was compared.
  bool killed = false;   ///< By a signal that programs do not raise themselves.
  std::string log;       ///< The end of the worker's output, if the run did not end normally.
};

Verdict judge(const Trial& trial, uint64_t run, const Execution& execution,
              const Capabilities& backend);

}  // namespace gpufuzz
