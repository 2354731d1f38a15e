#include "harness/triage/replay.h"
#include "harness/cli/command_line.h"
#include "harness/run/interrupt.h"

namespace gpufuzz {
namespace {

struct ReplayFlags {
  TargetFlags target;
  std::vector<std::string> paths;
  Flag runs;
  Flag out;
  bool strict = false;
  bool bisect = false;
  bool interesting = false;
};

int replay_files(const ReplayFlags& flags, Console& console) {
  using Mode = ReplayOptions::Mode;
  ReplayOptions options{.paths = {flags.paths.begin(), flags.paths.end()},
                        .target = flags.target.choice(),
                        .runs = whole_flag("--runs", flags.runs, 1, 1'000'000'000),
                        .out = flags.out.value_or(""),
                        .strict = flags.strict};
  if (flags.bisect || flags.interesting) {
    options.mode = flags.bisect ? Mode::Bisect : Mode::Interesting;
  }
  stop_waiting_after_interrupts();
  const int status = run_replay(options, console);
  if (flags.interesting) {
    return status == kNewFinding ? 0 : 1;
  }
  return status;
}

}  // namespace

void add_replay_command(CommandLine& line) {
  const auto [replay, flags] =
      line.add("replay", "Run cases, a corpus or a schedule again", replay_files);
  add_target_flags(replay, flags->target);
  replay->add_option("PATH", flags->paths, "Files, or folders with a manifest.csv")->required();
  add_option(replay, "--runs", flags->runs, "N",
             "Runs of each case (enough to see it 99 times in 100)");
  add_option(replay, "--out", flags->out, "DIR", "Folder for the reports");
  replay->add_flag("--strict", flags->strict,
                   "Rows for other backends than the one named must pass");
  replay->add_flag("--bisect", flags->bisect, "Exit as git bisect run expects");
  replay
      ->add_flag("--interesting", flags->interesting,
                 "Exit with 0 if it still fails, as cvise expects")
      ->excludes("--bisect");
}

}  // namespace gpufuzz
