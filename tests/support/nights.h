#pragma once

#include "tests/support/cases.h"

namespace gpufuzz::testing {

/// A test of campaigns that have a corpus, in a folder of its own.
class Nights : public ::testing::Test {
 protected:
  struct Night : Finished {
    nlohmann::json summary;
    std::string folder;

    nlohmann::json findings(bool known) const;
  };

  /// The flags for the tests' own worker with these bugs and quirks; see buggy_worker.py.
  static std::string buggy(const std::string& bugs);
  static std::string planted(const std::string& faults);

  Finished gpufuzz(const std::string& arguments, const Environment& environment = {}) const;

  /// A campaign, or another command that takes --out.
  Night night(const std::string& arguments, const Environment& environment = {});

  /// Writes a case from statements that have "; " between them, and returns its name.
  std::string write_case(const std::string& statements,
                         const std::string& name = "given.case") const;

  /// Adds the case to the corpus `known`, and returns what that printed.
  std::string accept(const std::string& statements, const std::string& target);

  /// Adds the first finding of a campaign to the corpus `known`, and returns it.
  nlohmann::json accept_first_finding(const std::string& target);

  Scratch folder;

 private:
  int nights_ = 0;
};

}  // namespace gpufuzz::testing
