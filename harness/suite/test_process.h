#pragma once

// A pytest process, which runs one test whenever it is asked to. The other end of this
// conversation is backends/python/gpufuzz/pytest_plugin/.

#include "backends/protocol/channel.h"
#include "harness/run/command_run.h"

namespace gpufuzz::exec {

/// A test, with what its markers say.
struct Test {
  std::string id;  ///< As pytest's command line takes it.
  bool skipped = false;
  std::vector<std::string> known_ids;
  std::string memory;  ///< The size that it may allocate, as it was typed; or empty.
};

/// What pytest is told about a test.
struct TestVerdict {
  std::string failure;  ///< If this is not empty, it fails the test.
  std::string remark;   ///< Is shown with a test that fails by itself.
};

class TestProcess {
 public:
  /// `checker` is the environment that loads the race checker, or empty.
  TestProcess(int socket, const Environment& checker);

  /// False if the checker was not asked for, or has turned out not to work here.
  bool is_checked() const { return is_checked_; }
  /// Why it does not work, if it was asked for.
  const std::string& checker_failure() const { return checker_failure_; }

  /// Nothing once the process has ended.
  std::optional<Test> next_test();

  /// Runs the current test, which may allocate `setup.memory` besides what the process holds.
  /// Throws ChannelClosed if the process dies, and EnvironmentError if the library fails.
  Run run(const Setup& setup, const Actions& actions);

  void finish_test(const TestVerdict& verdict);

 private:
  Channel channel_;
  preload::Control control_;
  bool is_checked_;
  std::string checker_failure_;
};

}  // namespace gpufuzz::exec
