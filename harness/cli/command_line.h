#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "harness/cli/flags.h"
#include "reports/console.h"

namespace gpufuzz {

/// Where each command declares itself and its flags.
class CommandLine {
 public:
  CommandLine();

  /// Reads the arguments, without the program's name, and runs their command. Returns the exit
  /// status. Throws InputError and EnvironmentError.
  int run(std::vector<std::string> arguments);

  /// A command that only holds others, as `corpus` holds `add`.
  CLI::App* add_group(const char* name, const char* help);

  /// Adds a command, to `group` if that is given. Returns it, and the flags for it to bind. They
  /// live as long as this does.
  template <class Flags>
  std::pair<CLI::App*, Flags*> add(const char* name, const char* help,
                                   int (*action)(const Flags&, Console&),
                                   CLI::App* group = nullptr) {
    const auto flags = std::make_shared<Flags>();
    CLI::App* command = (group != nullptr ? group : &app_)->add_subcommand(name, help);
    command->callback([this, flags, action] {
      action_ = [flags, action](Console& console) { return action(*flags, console); };
    });
    return {command, flags.get()};
  }

 private:
  CLI::App app_{"A differential soundness tester for GPU array runtimes.", "gpufuzz"};
  std::function<int(Console&)> action_;
};

/// An option that is kept as it was typed. `value` names its argument in the help.
CLI::Option* add_option(CLI::App* command, const char* name, Flag& flag, const char* value,
                        const std::string& help);

void add_target_flags(CLI::App* command, TargetFlags& flags);
void add_generation_flags(CLI::App* command, GenerationFlags& flags);

// Each is in the file of that name.
void add_run_command(CommandLine& line);
void add_reduce_command(CommandLine& line);
void add_replay_command(CommandLine& line);
void add_races_command(CommandLine& line);
void add_exec_command(CommandLine& line);
void add_gen_command(CommandLine& line);
void add_import_command(CommandLine& line);
void add_eval_command(CommandLine& line);
void add_check_command(CommandLine& line);
void add_export_command(CommandLine& line);
void add_corpus_command(CommandLine& line);
void add_merge_command(CommandLine& line);
void add_selftest_command(CommandLine& line);
void add_doctor_command(CommandLine& line);
void add_help_command(CommandLine& line);
void add_completion_command(CommandLine& line);
void add_serve_tests_command(CommandLine& line);

/// What `gpufuzz help` can print.
std::vector<std::string> manual_page_names();

}  // namespace gpufuzz
