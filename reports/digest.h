#pragma once

#include "reports/summary.h"

// What the reports say, before it is put into a format. Nothing here is escaped.
namespace gpufuzz {

struct NamedText {
  std::string name;
  std::string text;
};

/// A finding with the contents of its files.
struct ShownFinding {
  const Finding& finding;
  std::string target;
  std::string rate;  ///< "fails 20/20".
  std::string text;  ///< Of the reduced case or schedule, cut short if it is long.
  std::optional<Case> parsed;
  std::string log;     ///< Its end.
  std::string script;  ///< The exported one.
  std::string race;    ///< Both accesses, and what really ran.
  std::vector<NamedText> commands;
  std::vector<NamedText> traits;  ///< Its signature, the cases that avoided it, and the baseline.
};

struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

struct Digest {
  enum class Tone : uint8_t { Good, Failing, Broken };

  /// A file that cannot be read is reported in its place.
  Digest(const Summary& of, const std::filesystem::path& folder);

  const Summary& summary;
  Tone tone = Tone::Good;
  std::string verdict;                 ///< "2 new findings".
  std::string scope;                   ///< What ran, in a sentence.
  std::vector<std::string> problems;   ///< Why the result is not whole.
  std::vector<std::string> remarks;    ///< What is worth a look, and fails nothing.
  std::vector<ShownFinding> findings;  ///< The new ones first.
  std::vector<NamedText> facts;        ///< Versions, flags, and what was not judged.
  Table runs;                          ///< A row for each part of a merge.
  Table replayed;
  Table changes;  ///< Since the previous result folder.
  Table time;
};

/// "search of torch:cuda, seed 7, shard 1/4".
std::string describe_run(const Summary& run);

/// Why a run's result is not whole, or "".
std::string problem_of(const Summary& run);

}  // namespace gpufuzz
