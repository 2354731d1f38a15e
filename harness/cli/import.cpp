#include "generators/gmm.h"
#include "harness/cli/command_line.h"
#include "program/files.h"
#include "program/print.h"
#include "program/validate.h"

namespace gpufuzz {
namespace {

struct ImportFlags {
  Flag path;
  Flag dtype;
  Flag output;
};

int import_gmm(const ImportFlags& flags, Console& /*console*/) {
  const auto dtype = find_named<DType>(flags.dtype.value_or("f32"));
  if (!dtype || !(kFloats & kBasicDTypes).has(*dtype)) {
    throw InputError("--dtype: " + in_quotes(*flags.dtype) + " is neither f32 nor f64");
  }
  const std::filesystem::path input = *flags.path;
  if (std::error_code ignored; std::filesystem::equivalent(input, *flags.output, ignored)) {
    throw InputError(*flags.output, 0, "is the file to import; give -o another name");
  }
  const GmmProblem problem = read_gmm(input, *dtype);
  try {
    Case imported = gmm_gradient(problem);
    imported.header.notes = {"The GMM objective and its gradient, from " +
                             input.filename().string()};
    write_file(*flags.output, print_case(imported));
  } catch (const InvalidProgram& error) {
    throw InputError(input, 0, error.what());
  }
  return kNothingNew;
}

}  // namespace

void add_import_command(CommandLine& line) {
  CLI::App* import = line.add_group("import", "Make a case from another format: import gmm");
  const auto [gmm, flags] = line.add("gmm", "The gradient of an ADBench GMM", import_gmm, import);
  add_option(gmm, "FILE", flags->path, "", "In ADBench's format")->required();
  add_option(gmm, "--dtype", flags->dtype, "f32|f64", "The type to compute in (f32)");
  add_option(gmm, "-o,--output", flags->output, "CASE", "Where to write")->required();
}

}  // namespace gpufuzz
