#include "tests/support/commands.h"

#include <cstdlib>
#include <stdexcept>

#include "backends/protocol/process.h"
#include "program/files.h"

namespace gpufuzz::testing {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "gpufuzz-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::runtime_error("cannot create " + pattern);
  }
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  write_file(path_ / name, content);
  return path_ / name;
}

Finished run_command(const Scratch& folder, const std::vector<std::string>& command,
                     const Environment& environment) {
  const Descriptor out = make_memory_file();
  const Descriptor err = make_memory_file();
  const Process child({command, environment, {{1, out.get()}, {2, err.get()}}, folder.path()});
  const auto ending = child.wait_until(Clock::now() + std::chrono::minutes(9));
  if (!ending) {
    throw std::runtime_error(command.front() + " did not end");
  }
  return {ending->code + (ending->signalled ? 128 : 0), read_tail(out, kMaxFileBytes),
          read_tail(err, kMaxFileBytes)};
}

Finished run_gpufuzz(const Scratch& folder, std::vector<std::string> arguments,
                     const Environment& environment) {
  arguments.insert(arguments.begin(), companion_file("gpufuzz"));
  return run_command(folder, arguments, environment);
}

std::string source_file(const std::string& name) {
  // The variable lets tests that were built on one machine run in a checkout on another.
  const char* moved = std::getenv("GPUFUZZ_SOURCE_DIR");
  return std::filesystem::path(moved != nullptr ? moved : GPUFUZZ_SOURCE_DIR) / name;
}

}  // namespace gpufuzz::testing
