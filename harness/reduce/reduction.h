#pragma once

#include <filesystem>

#include "harness/reduce/case_candidates.h"
#include "harness/reduce/reducer.h"
#include "harness/run/target.h"
#include "reports/console.h"

namespace gpufuzz {

constexpr Duration kUsualReduceTime = std::chrono::minutes(2);

/// What measuring, generalising and exporting a case may take beyond the time for shrinking it.
Duration overtime_for(Duration reduce_time, const Target& target);

/// A case as it was written to disk, with what its measurement saw.
using Repro = Measured<Case>;

/// Takes a failing case to a file that a person can replay.
struct CaseReduction {
  const CaseSubject& subject;
  const Tester& tester;
  Header header;  ///< Of the target.
  std::filesystem::path file;
  const Matcher* known = nullptr;  ///< Has the bugs that the case must not be reduced into.

  /// Shrinks and measures the case. From the first moment on, `file` holds the best case so far.
  Repro reduce(Case failing, const Tally& tally, Console& console) const;

  /// Measures the case as it is.
  Repro keep(Case failing) const;

 private:
  Case with_header(Case candidate) const;
  Repro explain_and_write(Repro repro) const;
};

}  // namespace gpufuzz
