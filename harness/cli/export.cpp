#include <iostream>

#include "harness/cli/command_line.h"
#include "harness/triage/export.h"
#include "program/files.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

struct ExportFlags {
  std::string path;
  std::string backend;
  std::string output;
};

int run_export(const ExportFlags& flags, Console& /*console*/) {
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

void add_export_command(CommandLine& line) {
  const auto [command, flags] =
      line.add("export", "Write a case as a standalone program", run_export);
  command->add_option("CASE", flags->path, "The case")->required();
  command->add_option("--to", flags->backend, "The backend")->type_name("B")->required();
  command->add_option("-o,--output", flags->output, "Where to write (stdout)")->type_name("FILE");
}

}  // namespace gpufuzz
