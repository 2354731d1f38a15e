#include "tests/support/nights.h"

#include <regex>

namespace gpufuzz::testing {

nlohmann::json Nights::Night::findings(bool known) const {
  nlohmann::json chosen = nlohmann::json::array();
  for (const auto& finding : summary["findings"]) {
    if (finding["known"] == known) {
      chosen.push_back(finding);
    }
  }
  return chosen;
}

std::string Nights::buggy(const std::string& bugs) {
  const std::string worker = shell_quote(source_file("tests/harness/triage/buggy_worker.py"));
  return " --jobs 1 --worker " + shell_quote("python3 " + worker + " " + bugs);
}

std::string Nights::planted(const std::string& faults) {
  return " --jobs 1 --backend builtin:sim --fault " + faults;
}

Finished Nights::gpufuzz(const std::string& arguments, const Environment& environment) const {
  return run_gpufuzz(folder, split_command(arguments), environment);
}

Nights::Night Nights::night(const std::string& arguments, const Environment& environment) {
  const std::string out = "night-" + std::to_string(++nights_);
  Finished finished = gpufuzz(arguments + " --out " + out, environment);
  return {std::move(finished), read_summary(folder / out), folder / out};
}

std::string Nights::write_case(const std::string& statements, const std::string& name) const {
  folder.write(name, "gpufuzz 1\n" + std::regex_replace(statements, std::regex("; "), "\n") + "\n");
  return name;
}

std::string Nights::accept(const std::string& statements, const std::string& target) {
  const Finished added = gpufuzz("corpus add --corpus known " + write_case(statements) + target);
  EXPECT_EQ(added.status, 0) << added.err;
  return added.out;
}

nlohmann::json Nights::accept_first_finding(const std::string& target) {
  nlohmann::json finding =
      night("--seed 100 --cases 5000 --max-findings 1" + target).summary["findings"].at(0);
  const Finished added =
      gpufuzz("corpus add --corpus known " + finding["id"].get<std::string>() + target);
  EXPECT_EQ(added.status, 0) << added.err;
  return finding;
}

}  // namespace gpufuzz::testing
