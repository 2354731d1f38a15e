#include <iostream>

#include "generators/families.h"
#include "harness/cli/command_line.h"

// Each shell's script only hands the words so far back to this command, which knows the flags.
namespace gpufuzz {
namespace {

struct CompletionFlags {
  const CLI::App* app = nullptr;
  std::string shell;
  std::vector<std::string> words;
};

constexpr std::string_view kBashScript = R"sh(_gpufuzz() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=('')
  mapfile -t COMPREPLY < <(gpufuzz completion words -- gpufuzz "${words[@]:1}" 2>/dev/null)
  # Bash takes a colon for the start of a word.
  local head=${words[-1]%"${words[-1]##*:}"}
  [[ $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"$head"}")
}
complete -o default -F _gpufuzz gpufuzz
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef gpufuzz
_gpufuzz() {
  local -a found=(${(f)"$(gpufuzz completion words -- gpufuzz "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (($#found)); then compadd -a found; else _files; fi
}
compdef _gpufuzz gpufuzz
)sh";

constexpr std::string_view kFishScript = R"sh(function __gpufuzz_words
  set -l current (commandline -ct)
  gpufuzz completion words -- (commandline -opc) "$current" 2>/dev/null
end
complete -c gpufuzz -a '(__gpufuzz_words)'
)sh";

template <class Enum>
std::vector<std::string> all_names() {
  return EnumSet<Enum>::all().names();
}

/// Empty for a flag that takes a file or free text.
std::vector<std::string> values_of(const std::string& flag) {
  if (flag == "--backend" || flag == "--to") {
    return backend_names();
  }
  if (flag == "--family") {
    const auto families = family_names();
    return {families.begin(), families.end()};
  }
  if (flag == "--op" || flag == "--skip-op") {
    return all_names<Op>();
  }
  return flag == "--stress" ? all_names<Stress>() : std::vector<std::string>();
}

/// What can follow `before`, whose first word is the program.
std::vector<std::string> choices_after(const CLI::App& app, std::span<const std::string> before,
                                       bool is_flag) {
  const CLI::App* command = &app;
  for (const std::string& word : before.subspan(1)) {
    const auto named =
        command->get_subcommands([&](const CLI::App* it) { return it->get_name() == word; });
    command = named.empty() ? command : named.front();
  }
  if (command == &app && (is_flag || before.size() > 1)) {
    command = app.get_subcommand("run");
  }
  const CLI::Option* last =
      before.back().starts_with('-') ? command->get_option_no_throw(before.back()) : nullptr;
  if (last != nullptr && last->get_items_expected_max() > 0) {
    return values_of(before.back());
  }
  std::vector<std::string> choices;
  if (is_flag) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        choices.push_back("--" + name);
      }
    }
  } else if (command->get_name() == "help") {
    choices = manual_page_names();
  } else if (command->get_name() == "completion") {
    choices = {"bash", "zsh", "fish"};
  } else {
    for (const CLI::App* inner :
         command->get_subcommands([](const CLI::App* it) { return !it->get_group().empty(); })) {
      choices.push_back(inner->get_name());
    }
  }
  return choices;
}

void print_choices(const CLI::App& app, const std::vector<std::string>& words) {
  const std::span before(words.begin(), words.end() - 1);
  if (before.empty() || std::ranges::count(before, "--") > 0) {
    return;
  }
  const std::string& current = words.back();
  const std::string listed = current.substr(0, current.rfind(',') + 1);
  for (const std::string& choice : choices_after(app, before, current.starts_with('-'))) {
    if ((listed + choice).starts_with(current)) {
      std::cout << listed << choice << "\n";
    }
  }
}

int run_completion(const CompletionFlags& flags, Console& /*console*/) {
  const std::map<std::string, std::string_view> scripts{
      {"bash", kBashScript}, {"zsh", kZshScript}, {"fish", kFishScript}};
  if (flags.shell == "words") {
    print_choices(*flags.app, command_after_separator("completion words", flags.words));
  } else if (const auto script = scripts.find(lower_case(flags.shell)); script != scripts.end()) {
    std::cout << script->second;
  } else {
    throw InputError("there is no completion for " + in_quotes(flags.shell) +
                     "; choose from bash, zsh, fish");
  }
  return kNothingNew;
}

}  // namespace

void add_completion_command(CommandLine& line) {
  const auto [command, flags] = line.add(
      "completion", "Print the script that makes a shell complete these commands", run_completion);
  flags->app = command->get_parent();
  command->add_option("SHELL", flags->shell, "bash, zsh or fish")->required();
  command->add_option("WORDS", flags->words)->group("");
}

}  // namespace gpufuzz
