#pragma once

#include <functional>

#include "backends/protocol/process.h"
#include "tests/support/commands.h"

namespace gpufuzz::testing {

/// Whether `holds` comes true within a minute.
bool eventually(const std::function<bool()>& holds);

/// A command that runs in `folder` while the test goes on.
class Running {
 public:
  Running(const Scratch& folder, const std::vector<std::string>& command,
          const Environment& environment = {});

  /// What it has written so far, to stdout and stderr.
  std::string output() const;

  /// Signals it alone, and not its children.
  void send(int signal) const;

  /// Its status, as in Finished. Throws unless it ends within a minute.
  int wait() const;

 private:
  Descriptor output_;
  Process process_;
};

/// The live processes whose working folder is `folder`, as a command's and its workers' is.
size_t processes_in(const Scratch& folder);

/// The built gpufuzz, with the words of `arguments`.
std::vector<std::string> gpufuzz_command(const std::string& arguments);

}  // namespace gpufuzz::testing
