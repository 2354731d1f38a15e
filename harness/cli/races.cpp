#include "harness/cli/command_line.h"
#include "harness/races/check_command.h"

namespace gpufuzz {
namespace {

struct RacesFlags {
  std::vector<std::string> command;
  Flag time;
  Flag corpus;
  std::string out = "gpufuzz-out";
  bool confirm = false;
  bool no_host_accesses = false;
};

int run_races(const RacesFlags& flags, Console& console) {
  using exec::RaceScope;
  exec::RaceOptions options;
  options.setup.command = command_after_separator("races", flags.command);
  options.setup.directory = std::filesystem::current_path();
  options.setup.timeout = positive_flag("--time", flags.time, parse_duration);
  options.setup.races = flags.no_host_accesses ? RaceScope::Device : RaceScope::All;
  options.confirm = flags.confirm;
  options.out = flags.out;
  if (flags.corpus) {
    options.known = exec::known_schedules(*flags.corpus, options.setup);
  }
  return exec::check_and_report(options, console);
}

}  // namespace

void add_races_command(CommandLine& line) {
  const auto [command, flags] =
      line.add("races", "Find a CUDA program's races in one run: races -- COMMAND...", run_races);
  command->add_flag("--confirm", flags->confirm,
                    "Stall the first access of each race, and show how the output changes");
  add_option(command, "--time", flags->time, "T", "Stop the program after this long");
  add_option(command, "--corpus", flags->corpus, "DIR",
             "Folder of known races, which do not fail the run");
  command->add_option("--out", flags->out, "Folder for the results (gpufuzz-out)")
      ->type_name("DIR");
  command->add_flag("--no-host-accesses", flags->no_host_accesses,
                    "Leave pinned memory unprotected, and so the host's accesses unseen");
  command->add_option("COMMAND", flags->command, "The program and its arguments, after --");
}

}  // namespace gpufuzz
