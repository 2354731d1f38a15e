#include <fmt/format.h>

#include <iostream>

#include "harness/cli/command_line.h"
#include "program/files.h"

namespace gpufuzz {
namespace {

struct HelpFlags {
  const CLI::App* app = nullptr;
  std::string topic;
};

/// The manual's pages, by their names without ".md".
std::map<std::string, std::filesystem::path> manual_pages() {
  std::map<std::string, std::filesystem::path> pages;
  for (const auto& entry : std::filesystem::directory_iterator(companion_file("docs"))) {
    if (entry.path().extension() == ".md") {
      pages[entry.path().stem()] = entry.path();
    }
  }
  return pages;
}

int run_help(const HelpFlags& flags, Console& /*console*/) {
  const auto pages = manual_pages();
  if (flags.topic.empty()) {
    std::cout << "The manual has these pages. `gpufuzz help PAGE` prints one, and `gpufuzz COMMAND "
                 "--help` lists a command's flags.\n\n";
    for (const auto& [name, path] : pages) {
      const std::string text = read_text_file(path);
      std::cout << fmt::format("  {:<20}{}\n", name, trim(split(text, '\n').front().substr(1)));
    }
    return kNothingNew;
  }
  const std::string topic = lower_case(flags.topic);
  const auto commands = flags.app->get_subcommands(
      [&](const CLI::App* command) { return command->get_name() == topic; });
  const auto page = pages.find(topic.substr(0, topic.rfind(".md")));
  if (commands.empty() && page == pages.end()) {
    throw InputError("there is no page or command " + in_quotes(flags.topic) +
                     "; see gpufuzz help");
  }
  if (page != pages.end()) {
    std::cout << read_text_file(page->second) << (commands.empty() ? "" : "\n");
  }
  if (!commands.empty()) {
    std::cout << commands.front()->help("gpufuzz");
  }
  return kNothingNew;
}

}  // namespace

std::vector<std::string> manual_page_names() {
  std::vector<std::string> names;
  for (const auto& [name, path] : manual_pages()) {
    names.push_back(name);
  }
  return names;
}

void add_help_command(CommandLine& line) {
  const auto [command, flags] =
      line.add("help", "Print a page of the manual, or list them", run_help);
  flags->app = command->get_parent();
  command->add_option("PAGE", flags->topic, "A page or a command");
}

}  // namespace gpufuzz
