#include "backends/protocol/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <mutex>
#include <thread>

#if __has_include(<boost/process/v1/child.hpp>)
#include <boost/process/v1/args.hpp>
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/exe.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/search_path.hpp>
namespace process = boost::process::v1;
#else
#include <boost/process/args.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/search_path.hpp>
namespace process = boost::process;
#endif

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz {
namespace {

int checked_call(int result, const char* what) {
  if (result < 0) {
    throw EnvironmentError(std::string("cannot ") + what + ": " + std::strerror(errno));
  }
  return result;
}

/// Boost's own class for this reads past the end of any entry that is shorter than a name.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!added.contains(std::string(split(*entry, '=').front()))) {
      entries.emplace_back(*entry);
    }
  }
  for (const auto& [name, value] : added) {
    entries.emplace_back(name).append("=").append(value);
  }
  return entries;
}

}  // namespace

std::optional<std::string> find_program(const std::string& name, const Environment& environment) {
  if (name.find('/') != std::string::npos) {
    return access(name.c_str(), X_OK) == 0 ? std::optional(std::filesystem::absolute(name).string())
                                           : std::nullopt;
  }
  const std::string path = variable_in(environment, "PATH");
  std::vector<boost::filesystem::path> folders;
  for (const std::string_view folder : split(path, ':')) {
    folders.emplace_back(std::string(folder));
  }
  const boost::filesystem::path found = process::search_path(name, folders);
  return found.empty() ? std::nullopt : std::optional(found.string());
}

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    close(number_);
  }
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked_call(pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor make_memory_file() {
  return Descriptor(checked_call(memfd_create("gpufuzz", MFD_CLOEXEC), "create a file in memory"));
}

std::string read_tail(const Descriptor& file, size_t limit) {
  const off_t size = std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0);
  std::string tail(std::min(limit, static_cast<size_t>(size)), '\0');
  const off_t start = size - static_cast<off_t>(tail.size());
  tail.resize(std::max<ssize_t>(pread(file.get(), tail.data(), tail.size(), start), 0));
  return tail;
}

std::string Ending::describe() const {
  return signalled ? "signal " + std::to_string(code) + " (" + strsignal(code) + ")"
                   : "exit status " + std::to_string(code);
}

Process::Process(const Launch& launch) {
  if (launch.command.empty()) {
    throw InputError("the command to start is empty");
  }
  const std::string& name = launch.command.front();
  const std::optional<std::string> program = find_program(name, launch.environment);
  if (!program) {
    const bool is_path = name.find('/') != std::string::npos;
    throw EnvironmentError("cannot start " + in_quotes(name) + ": " +
                           (is_path ? std::strerror(errno) : "it is not on the PATH"));
  }
  // Boost reports a failed exec through a pipe that a concurrent fork would hold open.
  static std::mutex forking;
  const std::lock_guard lock(forking);

  std::vector<std::string> environment = environment_with(launch.environment);
  std::vector<char*> entries(environment.size() + 1);
  std::ranges::transform(environment, entries.begin(), [](auto& entry) { return entry.data(); });
  // Copies lie above every number that the child wants, so placing one cannot close another. The
  // low numbers are kept busy, so that Boost's pipe is not among those that get replaced.
  constexpr int kAboveWanted = 16;
  std::vector<std::pair<int, Descriptor>> placements;
  std::vector<Descriptor> placeholders;
  for (const auto& [theirs, ours] : launch.descriptors) {
    placements.emplace_back(theirs,
                            Descriptor(checked_call(fcntl(ours, F_DUPFD_CLOEXEC, kAboveWanted),
                                                    "pass on a file descriptor")));
    placeholders.emplace_back(fcntl(ours, F_DUPFD_CLOEXEC, theirs));
  }
  // When this process ends, even by kill -9, its end of this pipe closes and the kernel kills the
  // child's group. PR_SET_PDEATHSIG would act as soon as the starting thread ends.
  Pipe lifeline = make_pipe();
  lifeline_ = std::move(lifeline.write_end);
  const Descriptor watched(checked_call(
      fcntl(lifeline.read_end.get(), F_DUPFD_CLOEXEC, kAboveWanted), "pass on a file descriptor"));
  const auto prepare_child = [&](auto& executor) {
    executor.env = entries.data();
    setpgid(0, 0);
    fcntl(watched.get(), F_SETOWN, -getpid());
    fcntl(watched.get(), F_SETSIG, SIGKILL);
    fcntl(watched.get(), F_SETFL, O_ASYNC);
    fcntl(watched.get(), F_SETFD, 0);
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);
    for (const auto& [theirs, ours] : placements) {
      dup2(ours.get(), theirs);
    }
    if (!launch.directory.empty() && chdir(launch.directory.c_str()) != 0) {
      executor.set_error(std::error_code(errno, std::system_category()), "chdir");
      _exit(EXIT_FAILURE);
    }
  };
  try {
    process::child child(
        process::exe = *program,
        process::args = std::vector(launch.command.begin() + 1, launch.command.end()),
        process::extend::on_exec_setup = prepare_child);
    id_ = child.id();
    // Boost's exit code is 11 both for SIGSEGV and for `exit 11`, so waiting is done here.
    child.detach();
  } catch (const process::process_error& error) {
    throw EnvironmentError("cannot start " + in_quotes(launch.command.front()) + ": " +
                           error.code().message());
  }
}

bool Process::is_asleep() const {
  std::string status;
  std::getline(std::ifstream("/proc/" + std::to_string(id_) + "/stat"), status);
  const size_t name_end = status.rfind(')');
  return name_end != std::string::npos && status.substr(name_end, 3) == ") S";
}

Process::~Process() {
  kill(-id_, SIGKILL);
  kill(id_, SIGKILL);
  // A process that is stuck inside a driver cannot be killed, and must not hold this one up.
  if (wait_until(Clock::now() + std::chrono::seconds(10))) {
    waitpid(id_, nullptr, WNOHANG);
  }
}

std::optional<Ending> Process::wait_until(Clock::time_point deadline) const {
  while (true) {
    // The child stays unreaped, so its id cannot be reused before the group is killed.
    siginfo_t status{};
    if (waitid(P_PID, id_, &status, WEXITED | WNOHANG | WNOWAIT) == 0 && status.si_pid != 0) {
      return Ending{status.si_code != CLD_EXITED, status.si_status};
    }
    if (Clock::now() >= deadline) {
      return std::nullopt;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
}

Captured run_captured(Launch launch, std::string_view input, Clock::duration limit,
                      const std::function<bool()>& give_up) {
  constexpr size_t kMostOutput = 256 << 20;
  const std::array files{make_memory_file(), make_memory_file(), make_memory_file()};
  if (pwrite(files[0].get(), input.data(), input.size(), 0) != std::ssize(input)) {
    throw EnvironmentError("cannot hand " + launch.command[0] + " its input");
  }
  launch.descriptors = {{0, files[0].get()}, {1, files[1].get()}, {2, files[2].get()}};
  const Process process(launch);
  const auto deadline = Clock::now() + limit;
  std::optional<Ending> ending;
  while (!ending && Clock::now() < deadline && !(give_up && give_up())) {
    ending = process.wait_until(Clock::now() + std::chrono::milliseconds(100));
  }
  return {ending, read_tail(files[1], kMostOutput), read_tail(files[2], kMostOutput)};
}

std::string variable_in(const Environment& environment, const char* name) {
  if (const auto added = environment.find(name); added != environment.end()) {
    return added->second;
  }
  const char* own = std::getenv(name);
  return own != nullptr ? own : "";
}

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::optional<std::filesystem::path> find_companion(const std::filesystem::path& name) {
  const auto beside = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // The first is a build folder, and the others follow cmake/install.cmake.
  for (const auto& folder :
       {beside, beside.parent_path() / "libexec/gpufuzz", beside.parent_path() / "share/gpufuzz",
        beside.parent_path() / "share/doc/gpufuzz"}) {
    if (std::error_code ignored; std::filesystem::exists(folder / name, ignored)) {
      return folder / name;
    }
  }
  return std::nullopt;
}

std::filesystem::path companion_file(const std::filesystem::path& name) {
  if (const auto path = find_companion(name)) {
    return *path;
  }
  throw EnvironmentError(name.string() +
                         " is missing; build gpufuzz with ci/fuzz, or install it again");
}

}  // namespace gpufuzz
