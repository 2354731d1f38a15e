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
  Flag worker;
  std::string output;
  std::string nofib;
  bool full = false;
};

Capabilities declared_by(const std::string& worker) {
  Capabilities declared = Target(TargetFlags{.worker = worker}.choice()).capabilities();
  if (!declared.exports) {
    throw InputError("the worker " + in_quotes(worker) +
                     " writes no scripts; use --to numpy, or build it on the Python kit");
  }
  return declared;
}

int run_export(const ExportFlags& flags, Console& /*console*/) {
  if (std::error_code ignored; std::filesystem::equivalent(flags.path, flags.output, ignored)) {
    throw InputError(flags.output, 0, "is the case to export; give -o another name");
  }
  if (flags.backend.empty() && !flags.worker) {
    throw InputError("export needs --to or --worker; see gpufuzz export --help");
  }
  if (!flags.nofib.empty() && runtime_of(flags.backend) != "accelerate") {
    throw InputError("--nofib needs --to accelerate");
  }
  const Case read = read_case(flags.path);
  const Capabilities own = flags.worker ? declared_by(*flags.worker) : Capabilities();
  const std::string text =
      export_case(read, flags.path,
                  {flags.backend, flags.worker.value_or(""), &own, flags.full, flags.nofib})
          .text;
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
  command
      ->add_option("--to", flags->backend,
                   "torch, torch-compile, cupy, jax, tinygrad, numpy, accelerate, sycl or julia")
      ->type_name("B");
  add_option(command, "--worker", flags->worker, "COMMAND", "A worker of your own that can export")
      ->excludes("--to");
  command->add_flag("--full", flags->full,
                    "Write the long script, which repeats the case, even for a small one");
  command
      ->add_option("--nofib", flags->nofib,
                   "Write this module of Accelerate's test suite, such as Issue600")
      ->type_name("MODULE");
  command->add_option("-o,--output", flags->output, "Where to write (stdout)")->type_name("FILE");
}

}  // namespace gpufuzz
