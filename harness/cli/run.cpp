#include "harness/cli/command_line.h"
#include "harness/run/interrupt.h"
#include "harness/search/canary.h"

namespace gpufuzz {
namespace {

struct RunFlags {
  TargetFlags target;
  GenerationFlags generation;
  CampaignFlags campaign;
  bool canary = false;
};

int search_for_failures(const RunFlags& flags, Console& console) {
  const CampaignOptions options = flags.campaign.options(flags.target, flags.generation);
  const TargetChoice choice = flags.target.choice_near(options.generation);
  stop_waiting_after_interrupts();
  return flags.canary ? run_canary(choice, options, console)
                      : exit_status_of(run_campaign(choice, options, console).summary);
}

}  // namespace

void add_run_command(CommandLine& line) {
  const auto [run, flags] =
      line.add("run", "Search for failures and reduce them (the default)", search_for_failures);
  add_target_flags(run, flags->target);
  add_option(run, "--time", flags->campaign.time, "T",
             "Search for this long (60s, unless --cases is given)");
  add_option(run, "--cases", flags->campaign.cases, "N",
             "Search this many cases, across all shards");
  add_option(run, "--out", flags->campaign.out, "DIR", "Folder for the results (gpufuzz-out)");
  add_option(run, "--shard", flags->campaign.shard, "I/N", "Run every Nth case, from case I");
  add_option(run, "--corpus", flags->campaign.corpus, "DIR",
             "Folder of known bugs, which do not fail the run");
  add_option(run, "--max-findings", flags->campaign.max_findings, "N",
             "Stop after this many new ones (20)");
  run->add_flag("--no-reduce", flags->campaign.no_reduce,
                "Confirm findings, but do not shrink them");
  add_option(run, "--reduce-time", flags->campaign.reduce_time, "T",
             "Time to reduce each finding (2m)");
  add_option(run, "--min-cases", flags->campaign.min_cases, "N", "Exit with 3 if fewer cases ran");
  run->add_option(
         "--baseline", flags->campaign.baseline,
         "Set this to run an earlier build, whose bugs then do not fail the run. Repeatable")
      ->type_name("VAR=VALUE")
      ->allow_extra_args(false);
  run->add_flag("--canary", flags->canary, "Plant a bug; exit with 0 if it is caught, and 3 if not")
      ->excludes("--corpus", "--shard", "--baseline");
  add_generation_flags(run, flags->generation);
}

}  // namespace gpufuzz
