#pragma once

#include "harness/triage/known/manifest.h"
#include "reports/console.h"

namespace gpufuzz {

struct CorpusAddOptions {
  /// Files, and ids of findings in the result folders below `results`.
  std::vector<std::string> sources;
  std::filesystem::path results;
  std::filesystem::path corpus;
  TargetChoice target;
  std::string link;
  std::string note;
};

/// Replays each case or schedule, copies it into the corpus with its signature, and lists it with
/// what it did as what to expect. Where its backend is missing, its header says what to expect.
void add_to_corpus(const CorpusAddOptions& options, Console& console);

}  // namespace gpufuzz
