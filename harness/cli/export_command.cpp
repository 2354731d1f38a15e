#include "harness/cli/export_command.h"

#include <iostream>

#include "harness/export.h"
#include "program/files.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

struct ExportFlags {
  std::string path;
  std::string backend;
  std::string output;
};

int run_export(const ExportFlags& flags) {
  if (std::error_code ignored; std::filesystem::equivalent(flags.path, flags.output, ignored)) {
    throw InputError(flags.output, 0, "is the case to export; give -o another name");
  }
  const std::string text = export_case(read_case(flags.path), flags.path, flags.backend);
  if (flags.output.empty()) {
    std::cout << text;
  } else {
    write_file(flags.output, text);
  }
  return kNothingNew;
}

}  // namespace

void add_export_command(CLI::App& app, std::function<int()>& action) {
  const auto flags = std::make_shared<ExportFlags>();
  CLI::App* command = app.add_subcommand("export", "Write a case as a standalone program");
  command->add_option("CASE", flags->path, "The case")->required();
  command->add_option("--to", flags->backend, "The backend")->type_name("B")->required();
  command->add_option("-o,--output", flags->output, "Where to write (stdout)")->type_name("FILE");
  command->callback([flags, &action] { action = [flags] { return run_export(*flags); }; });
}

}  // namespace gpufuzz
