#include "harness/reduce/reduction.h"

#include "harness/triage/explain_case.h"
#include "program/files.h"
#include "program/print.h"

namespace gpufuzz {

Duration overtime_for(Duration reduce_time, const Target& target) {
  // Measuring starts two workers.
  return std::max<Duration>(reduce_time / 2, std::chrono::seconds(3)) + 2 * target.start_time();
}

Case CaseReduction::with_header(Case candidate) const {
  const int64_t warm_runs = candidate.header.warm_runs;
  candidate.header = header;
  candidate.header.warm_runs = warm_runs;
  return candidate;
}

Repro CaseReduction::explain_and_write(Repro repro) const {
  Case& written = repro.candidate = with_header(std::move(repro.candidate));
  written.header.rate = Rate{tester.kind(), repro.tally.fails, repro.tally.runs};
  write_file(file, print_case(written));
  written.header.notes = explain(written, repro.tally, subject, tester.in_overtime());
  write_file(file, print_case(written));
  return repro;
}

Repro CaseReduction::reduce(Case failing, const Tally& tally, Console& console) const {
  const CaseCandidates candidates(subject, tester.kind(), known);
  const Case original = candidates.start_from(std::move(failing));
  const size_t start = statement_count(original);
  Reducer<Case> reducer(original, tally, candidates, tester);
  reducer.on_progress = [&](const Best<Case>& best, std::string_view pass) {
    if (statement_count(best.candidate) <= start) {
      write_file(file, print_case(with_header(best.candidate)));
    }
    console.progress("reducing: " + std::to_string(statement_count(best.candidate)) + " of " +
                     counted(start, "statement") + " left (" + std::string(pass) + ")");
  };
  reducer.on_progress({reducer.best()}, "start");
  Repro repro = reducer.reduce();
  // Stress is added before anything is taken away, so time can run out with a larger case.
  if (!repro.is_complete && statement_count(repro.candidate) > start) {
    repro = {original, tally};
  }
  return explain_and_write(std::move(repro));
}

Repro CaseReduction::keep(Case failing) const {
  const CaseCandidates candidates(subject, tester.kind());
  return explain_and_write(Reducer<Case>(std::move(failing), {}, candidates, tester).measure());
}

}  // namespace gpufuzz
