#pragma once

#include <filesystem>
#include <vector>

#include "harness/target.h"
#include "reports/console.h"

namespace gpufuzz {

struct CorpusAddOptions {
  std::vector<std::filesystem::path> cases;
  std::filesystem::path corpus = "corpus";
  TargetChoice target;
  std::string link;
  std::string note;
};

/// `gpufuzz corpus add`: replays each case, copies it into the corpus, and lists it with what it
/// did as what to expect. Where its backend is missing, its header says what to expect.
int run_corpus_add(const CorpusAddOptions& options, Console& console);

}  // namespace gpufuzz
