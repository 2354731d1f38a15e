#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <iostream>

#include "backends/preload/race_checker.h"
#include "harness/cli/command_line.h"
#include "harness/suite/check_tests.h"

// The pytest plugin starts this command, and gives it a listening socket. Each process that runs
// tests connects to that. The first line of output says how tests will be judged, and the rest,
// which follows once standard input has closed, says what came of it.
namespace gpufuzz {
namespace {

struct ServeTestsFlags {
  int listener = -1;
  std::vector<std::string> pytest;
  std::string corpus;
  std::string out;
  bool no_checker = false;
  bool no_host_accesses = false;
};

/// The socket has no file whose permissions would keep other users out.
bool is_own_user(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

/// Returns how tests will be judged.
std::string choose_checker(const ServeTestsFlags& flags, exec::SuiteOptions& options) {
  std::string reason = "as --gpufuzz-no-checker asks";
  try {
    if (!flags.no_checker) {
      options.checker = preload::race_checker_environment(options.pytest.front());
      return "each test runs under the race checker";
    }
  } catch (const EnvironmentError& error) {
    reason = std::string("because ") + error.what();
  }
  return "tests with several streams or pinned memory are rerun under stress, " + reason;
}

int serve_tests(const ServeTestsFlags& flags, Console& console) {
  exec::SuiteOptions options{
      .pytest = command_after_separator("serve-tests", flags.pytest),
      .scope = flags.no_host_accesses ? exec::RaceScope::Device : exec::RaceScope::All,
      .corpus = flags.corpus};
  if (!options.corpus.empty()) {
    exec::known_schedules(options.corpus, {});  // A damaged one stops the run before it starts.
  }
  const std::string method = choose_checker(flags, options);
  std::ostringstream unheard;  // The last line names the folder.
  Console quiet(unheard);
  exec::SuiteResults results(create_result_folder(flags.out, quiet));
  std::cout << one_line(method, 1000) << std::endl;

  std::vector<std::pair<Descriptor, std::jthread>> processes;
  std::array<pollfd, 2> awaited{{{STDIN_FILENO, POLLIN, 0}, {flags.listener, POLLIN, 0}}};
  while (awaited[0].revents == 0) {
    if (poll(awaited.data(), awaited.size(), -1) > 0 && awaited[1].revents != 0) {
      Descriptor socket(accept4(flags.listener, nullptr, nullptr, SOCK_CLOEXEC));
      if (is_own_user(socket)) {
        const auto serve = [&, number = socket.get()] {
          exec::check_tests(number, options, results);
          shutdown(number, SHUT_RDWR);
        };
        processes.emplace_back(std::move(socket), std::jthread(serve));
      }
    }
  }
  // A process that a test has forked may still hold the other end.
  for (const auto& [socket, thread] : processes) {
    shutdown(socket.get(), SHUT_RDWR);
  }
  processes.clear();
  return results.finish(console);
}

}  // namespace

void add_serve_tests_command(CommandLine& line) {
  const auto [command, flags] = line.add("serve-tests", "", serve_tests);
  command->group("");
  command->add_option("--listener", flags->listener)->required();
  command->add_option("--out", flags->out)->required();
  command->add_option("--corpus", flags->corpus);
  command->add_flag("--no-checker", flags->no_checker);
  command->add_flag("--no-host-accesses", flags->no_host_accesses);
  command->add_option("PYTEST", flags->pytest);
}

}  // namespace gpufuzz
