#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "program/kinds.h"

namespace gpufuzz {

constexpr int kSummaryFormat = 1;

/// One bug, however many cases showed it.
struct Finding {
  std::string id;
  Kind kind = Kind::Mismatch;
  bool known = false;
  std::filesystem::path original;  ///< Relative to the result folder, as is `reduced`.
  std::filesystem::path reduced;
  size_t statements = 0;
  int64_t fails = 0;  ///< Of `runs` of the reduced file.
  int64_t runs = 0;
  std::string detail;  ///< What went wrong, in one line.
  std::string replay;  ///< A shell command.
  uint64_t index = 0;  ///< Of the first case that showed it.
  double found_after = 0;
  double reduce_seconds = 0;
  uint64_t sightings = 1;
};

struct FamilyTotals {
  uint64_t cases = 0;
  double undetermined = 0;  ///< The sum of the cases' shares.

  double undetermined_share() const {
    return cases == 0 ? 0 : undetermined / static_cast<double>(cases);
  }
};

struct Summary {
  std::string backend;
  std::map<std::string, std::string> versions;
  std::vector<std::string> faults;
  bool careless = false;
  uint64_t seed = 0;
  size_t jobs = 1;
  uint64_t executions = 0;  ///< Those that confirm and reduce included.
  double seconds = 0;
  uint64_t lost_cases = 0;     ///< Their worker was killed, or failed in a way that never recurred.
  uint64_t out_of_memory = 0;  ///< Cases that ended in an error which the contract allows.
  uint64_t skipped = 0;        ///< Rows of a manifest whose backend is missing.
  std::map<std::string, FamilyTotals> families;
  StressModes modes;            ///< Those that were allowed.
  StressCounts stress;          ///< The times that each took effect.
  StressCounts stressed_cases;  ///< The cases in which each took effect.
  std::vector<Finding> findings;
  std::string error;  ///< Why the environment failed, if it did.

  FamilyTotals totals() const;
  size_t new_findings() const;
};

/// Writes `folder`/summary.json.
void write_summary(const Summary& summary, const std::filesystem::path& folder);

}  // namespace gpufuzz
