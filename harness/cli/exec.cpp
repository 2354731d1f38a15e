#include "harness/cli/command_line.h"
#include "harness/search/schedule_search.h"
#include "harness/search/schedule_strategy.h"

namespace gpufuzz {
namespace exec {
namespace {

struct ExecFlags {
  std::vector<std::string> command;
  std::optional<std::string> runs;
  std::optional<std::string> time;
  std::optional<std::string> timeout;
  std::optional<std::string> stress;
  std::optional<std::string> memory;
  std::optional<std::string> corpus;
  std::string compare = "stdout";
  std::string out = "gpufuzz-out";
  bool interesting = false;
};

int parse_run_count(const std::string& text) {
  const auto count = parse_number<int>(text);
  return count ? *count : throw InputError(in_quotes(text) + " is not a whole number");
}

void read_stress(const std::string& text, SearchOptions& options) {
  const std::string list = lower_case(trim(text));
  options.modes = list == "all" ? kExecModes : StressModes{};
  if (list == "all" || list == "none") {
    return;
  }
  for (const std::string_view name : split(list, ',')) {
    const auto mode = find_named<Stress>(trim(name));
    if (!mode || !kExecModes.has(*mode)) {
      throw InputError("--stress: exec has no mode " + in_quotes(name) + "; choose from " +
                       join(kExecModes.names()) + ", or all or none");
    }
    options.modes.insert(*mode);
  }
  options.named_modes = options.modes;
}

int run_exec(const ExecFlags& flags, Console& console) {
  SearchOptions options;  // Not an initialiser list, which GCC 12 unwinds wrongly if a flag throws.
  options.setup.command = command_after_separator("exec", flags.command);
  options.setup.directory = std::filesystem::current_path();
  options.setup.compare = parse_named<Compare>(flags.compare);
  options.setup.timeout = positive_flag("--timeout", flags.timeout, parse_duration);
  options.setup.memory = positive_flag("--memory", flags.memory, parse_size).value_or(0);
  options.runs = positive_flag("--runs", flags.runs, parse_run_count);
  options.time = positive_flag("--time", flags.time, parse_duration);
  options.out = flags.out;
  if (flags.corpus) {
    options.known = known_schedules(*flags.corpus, options.setup);
  }
  if (flags.stress) {
    read_stress(*flags.stress, options);
  }
  return flags.interesting ? test_if_interesting(options, console)
                           : search_and_report(options, console);
}

}  // namespace
}  // namespace exec

void add_exec_command(CommandLine& line) {
  const auto [command, flags] =
      line.add("exec", "Stress any CUDA program: exec -- COMMAND...", exec::run_exec);
  command->add_option("--runs", flags->runs, "Stressed runs to search with (10)")->type_name("N");
  command->add_option("--time", flags->time, "Search for this long")->type_name("T");
  command->add_option("--timeout", flags->timeout, "End a run after this long")->type_name("T");
  command
      ->add_option("--stress", flags->stress,
                   "all, none, or some of " + join(exec::kExecModes.names()) + " (stall,poison)")
      ->type_name("a,b");
  command->add_option("--memory", flags->memory, "Pretend that the card has this much memory")
      ->type_name("SIZE");
  command
      ->add_option("--compare", flags->compare, "Compare the exit status, or stdout too (stdout)")
      ->type_name("status|stdout");
  command->add_option("--out", flags->out, "Folder for the results (gpufuzz-out)")
      ->type_name("DIR");
  command->add_option("--corpus", flags->corpus, "Folder of known bugs, which do not fail the run")
      ->type_name("DIR");
  command->add_flag("--interesting", flags->interesting,
                    "For cvise or shrinkray: exit with 0 if some schedule makes it fail");
  command->add_option("COMMAND", flags->command, "The program and its arguments, after --");
}

}  // namespace gpufuzz
