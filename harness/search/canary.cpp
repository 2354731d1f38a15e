#include "harness/search/canary.h"

namespace gpufuzz {
namespace {

TargetChoice with_planted_bug(TargetChoice choice, Console& console) {
  if (choice.careless || !choice.faults.value_or(Names()).empty()) {
    return choice;
  }
  const Target target(choice);
  const Capabilities& backend = target.capabilities();
  if (!backend.faults.empty()) {
    choice.faults = Names{backend.faults.front()};
  } else if (!backend.careless.empty()) {
    choice.careless = true;
  } else {
    choice = {backend.footprint > 0 ? "builtin:cuda" : "builtin:sim", "", Names{"early-release"}};
    console.say(target.name() + " has no bug that could be planted, so " + choice.backend +
                " stands in as its canary");
  }
  return choice;
}

}  // namespace

int run_canary(const TargetChoice& choice, CampaignOptions options, Console& console) {
  options.canary = true;
  options.max_findings = 1;
  TargetChoice planted;
  try {
    planted = with_planted_bug(choice, console);
  } catch (const EnvironmentError& error) {
    report_failed_start(choice, options, error);
    throw;
  }
  const Summary summary = run_campaign(planted, options, console).summary;
  if (!summary.error.empty()) {
    throw EnvironmentError(summary.error);
  }
  console.say("CAUGHT the canary, as " + summary.findings.front().id);
  return kNothingNew;
}

}  // namespace gpufuzz
