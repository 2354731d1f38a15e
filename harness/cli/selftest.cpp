#include <fmt/format.h>

#include <sstream>

#include "harness/cli/command_line.h"
#include "harness/run/interrupt.h"
#include "harness/triage/replayer.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

constexpr uint64_t kFaultFreeCases = 5000;

struct SelftestFlags {
  TargetFlags target;
  GenerationFlags generation;
  CampaignFlags campaign;
};

std::string table_row(std::string_view fault, std::string_view kind, std::string_view found,
                      std::string_view reduced, std::string_view statements,
                      std::string_view rate) {
  return fmt::format("{:<21}{:<12}{:>8}{:>10}{:>12}  {}", fault, kind, found, reduced, statements,
                     rate);
}

CampaignResult quiet_campaign(TargetChoice choice, const std::string& fault,
                              CampaignOptions options, const std::filesystem::path& folder) {
  choice.faults = parse_faults(fault);
  options.out = folder / fault;
  options.out_named = false;
  options.max_findings = 1;
  std::ostringstream unread;
  Console silent(unread);
  CampaignResult result = run_campaign(choice, options, silent);
  if (interrupted() || !result.summary.error.empty()) {
    throw EnvironmentError(interrupted() ? "the selftest was interrupted" : result.summary.error);
  }
  return result;
}

/// Empty if the campaign has found its fault.
std::string why_missed(const CampaignResult& result, const TargetChoice& clean,
                       Replayer& replayer) {
  if (result.summary.findings.empty()) {
    return "no failure";
  }
  const Finding& finding = result.summary.findings.front();
  const auto file = result.folder / finding.reduced;
  if (finding.fails == 0) {
    return file.string() + " did not fail again";
  }
  const Tally without = replayer.replay(read_case(file), file, clean, {}).tally;
  return without.fails > 0 ? file.string() + " fails without the fault too" : "";
}

/// One campaign for each fault that the backend has, or that --fault names, and one without.
int run_selftest(const SelftestFlags& flags, Console& console) {
  const TargetChoice choice = flags.target.choice();
  const CampaignOptions options = flags.campaign.options(flags.target, flags.generation);
  stop_waiting_after_interrupts();
  TargetChoice clean = choice;
  clean.faults = Names();
  Names faults;
  {
    const Target target(choice);
    faults = choice.faults.value_or(target.capabilities().faults);
    if (faults.empty()) {
      throw InputError(target.name() + " has no faults to find; selftest is for builtin");
    }
    console.say("gpufuzz selftest: " + target.name() + ", seed " + std::to_string(options.seed));
  }
  const auto folder = create_result_folder(options.out, console);
  console.say(table_row("fault", "kind", "found", "reduced", "statements", "replays"));
  Names missed;
  Replayer replayer;
  for (const std::string& fault : faults) {
    console.progress("searching for " + fault);
    const CampaignResult result = quiet_campaign(clean, fault, options, folder);
    if (const std::string why = why_missed(result, clean, replayer); !why.empty()) {
      missed.push_back(fault);
      console.say(table_row(fault, "MISSED", "", "", "",
                            "in " + counted(result.summary.totals().cases, "case") + ": " + why));
      continue;
    }
    const Finding& finding = result.summary.findings.front();
    console.say(
        table_row(fault, name_of(finding.kind), fmt::format("{:.2f} s", finding.found_after),
                  fmt::format("{:.2f} s", finding.reduce_seconds),
                  std::to_string(finding.statements), describe_rate(finding.fails, finding.runs)));
  }
  CampaignOptions faultless = options;
  faultless.cases = kFaultFreeCases;
  const Summary summary = quiet_campaign(clean, "none", faultless, folder).summary;
  console.say(table_row("none", summary.findings.empty() ? "" : "FALSE ALARM", "", "", "",
                        counted(summary.findings.size(), "finding") + " in " +
                            counted(summary.totals().cases, "case")));
  console.say("cases in " + folder.string());
  if (!missed.empty()) {
    throw EnvironmentError("the selftest was blind to " + join(missed));
  }
  return exit_status_of(summary);
}

}  // namespace

void add_selftest_command(CommandLine& line) {
  const auto [selftest, flags] = line.add(
      "selftest", "Check that each planted bug is found, with no false alarm", run_selftest);
  add_target_flags(selftest, flags->target);
  add_option(selftest, "--seed", flags->generation.seed, "S", "The same seed gives the same cases");
  add_option(selftest, "--time", flags->campaign.time, "T",
             "Search this long for each fault (60s)");
  add_option(selftest, "--out", flags->campaign.out, "DIR", "Folder for the results (gpufuzz-out)");
}

}  // namespace gpufuzz
