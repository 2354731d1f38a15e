#include "tests/support/running.h"

#include <fcntl.h>

#include <csignal>
#include <thread>

#include "program/files.h"
#include "program/text.h"

namespace gpufuzz::testing {
namespace {

Descriptor appending_memory_file() {
  Descriptor file = make_memory_file();
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

}  // namespace

bool eventually(const std::function<bool()>& holds) {
  for (const auto deadline = Clock::now() + std::chrono::minutes(1); !holds();) {
    if (Clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

Running::Running(const Scratch& folder, const std::vector<std::string>& command,
                 const Environment& environment)
    : output_(appending_memory_file()),
      process_({command, environment, {{1, output_.get()}, {2, output_.get()}}, folder.path()}) {}

std::string Running::output() const { return read_tail(output_, kMaxFileBytes); }

void Running::send(int signal) const { kill(process_.id(), signal); }

int Running::wait() const {
  const auto ending = process_.wait_until(Clock::now() + std::chrono::minutes(1));
  if (!ending) {
    throw std::runtime_error("the command did not end, and said: " + output());
  }
  return ending->code + (ending->signalled ? 128 : 0);
}

size_t processes_in(const Scratch& folder) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::error_code gone;
    count += std::filesystem::equivalent(entry.path() / "cwd", folder.path(), gone) ? 1 : 0;
  }
  return count;
}

std::vector<std::string> gpufuzz_command(const std::string& arguments) {
  return split_command(shell_quote(companion_file("gpufuzz").string()) + " " + arguments);
}

}  // namespace gpufuzz::testing
