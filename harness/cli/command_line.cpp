#include "harness/cli/command_line.h"
#include "generators/families.h"
#include "harness/cli/examples.h"

namespace gpufuzz {
namespace {

/// `run` may be left out, and `reduce` may be spelled as a flag anywhere.
void name_the_command(const CLI::App& app, std::vector<std::string>& arguments) {
  const std::string first = arguments.empty() ? "-" : arguments[0];
  if (!first.starts_with('-')) {
    if (app.get_subcommands([&](const CLI::App* each) { return each->get_name() == first; })
            .empty()) {
      throw InputError("unknown command " + in_quotes(first) + "; see gpufuzz --help");
    }
    return;
  }
  const auto flag = std::ranges::find_if(arguments, [](const std::string& argument) {
    return argument == "--reduce" || argument.starts_with("--reduce=");
  });
  if (flag != arguments.end()) {
    const size_t equals = flag->find('=');
    if (equals == std::string::npos) {
      arguments.erase(flag);
    } else {
      flag->erase(0, equals + 1);
    }
    arguments.insert(arguments.begin(), "reduce");
  } else if (first != "--help" && first != "-h" && first != "--version") {
    arguments.insert(arguments.begin(), "run");
  }
}

}  // namespace

CommandLine::CommandLine() {
  app_.require_subcommand(1);
  app_.set_version_flag("--version", "gpufuzz " GPUFUZZ_VERSION);
  for (const auto add_command :
       {add_run_command, add_reduce_command, add_replay_command, add_races_command,
        add_exec_command, add_gen_command, add_import_command, add_eval_command, add_check_command,
        add_export_command, add_corpus_command, add_merge_command, add_selftest_command,
        add_doctor_command, add_help_command, add_completion_command, add_serve_tests_command}) {
    add_command(*this);
  }
  add_examples(app_);
}

int CommandLine::run(std::vector<std::string> arguments) {
  name_the_command(app_, arguments);
  std::ranges::reverse(arguments);
  try {
    app_.parse(arguments);
  } catch (const CLI::Success& request) {
    return app_.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(one_line(error.what()) + "; see gpufuzz --help");
  }
  Console console;
  return action_(console);
}

CLI::App* CommandLine::add_group(const char* name, const char* help) {
  return app_.add_subcommand(name, help)->require_subcommand(1);
}

CLI::Option* add_option(CLI::App* command, const char* name, Flag& flag, const char* value,
                        const std::string& help) {
  return command
      ->add_option_function<std::string>(
          name, [&flag](const std::string& text) { flag = text; }, help)
      ->type_name(value);
}

void add_target_flags(CLI::App* command, TargetFlags& flags) {
  add_option(command, "--backend", flags.backend, "B", join(backend_names()));
  add_option(command, "--worker", flags.worker, "COMMAND", "A worker of your own")
      ->excludes("--backend");
  add_option(command, "--fault", flags.fault, "a,b|none", "Planted faults to switch on");
  add_option(command, "--jobs", flags.jobs, "J", "Workers to run at once");
  command->add_flag("--careless", flags.careless,
                    "Skip a wait that the runtime requires, to see that gpufuzz notices");
  command->add_flag("--races", flags.races, "Check each run for races, besides its values");
  command->add_flag("--require-eviction", flags.require_eviction,
                    "Judge the backend as one that promises eviction");
}

void add_generation_flags(CLI::App* command, GenerationFlags& flags) {
  add_option(command, "--seed", flags.seed, "S", "The same seed and flags give the same cases");
  add_option(command, "--family", flags.family, "a,b", join(family_names()));
  add_option(command, "--stress", flags.stress, "all|none|a,b", join(Spelling<Stress>::kNames));
  add_option(command, "--statements", flags.statements, "N", "Value statements in a program");
  add_option(command, "--elements", flags.elements, "N", "Elements in each case's arrays");
  add_option(command, "--pack", flags.pack, "N", "Independent programs in each case");
  add_option(command, "--skip-op", flags.skip_op, "a,b", "Ops to leave out");
  add_option(command, "--from", flags.from, "CASE", "Fuzz around this case")->excludes("--family");
  command
      ->add_flag("--no-recipes", flags.no_recipes,
                 "Leave out the program patterns taken from known bugs")
      ->excludes("--family");
}

}  // namespace gpufuzz
