#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpufuzz {

using Clock = std::chrono::steady_clock;

inline double seconds_in(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

/// Variables that are added to those of this process.
using Environment = std::map<std::string, std::string>;

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

/// A pipe that children inherit only if a Launch passes it on.
Pipe make_pipe();

/// A nameless file in memory, which children inherit only if a Launch passes it on.
Descriptor make_memory_file();

/// The last `limit` bytes of a file.
std::string read_tail(const Descriptor& file, size_t limit);

struct Launch {
  std::vector<std::string> command;  ///< Never seen by a shell.
  Environment environment;         ///< Its PATH, if it has one, is where the command is looked for.
  std::map<int, int> descriptors;  ///< The child's number, and ours for it.
  std::filesystem::path directory;  ///< Empty for this process's.
};

/// How a process ended.
struct Ending {
  bool signalled = false;
  int code = 0;  ///< The signal, or the exit status.

  /// "exit status 11" or "signal 11 (Segmentation fault)".
  std::string describe() const;
  bool operator==(const Ending&) const = default;
};

/// A child in a process group of its own. Destroying it kills the whole group, and so does the
/// end of this process, however that comes.
class Process {
 public:
  /// Throws EnvironmentError if the command cannot be started.
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return id_; }

  /// Whether its main thread waits for something other than a core or a disk.
  bool is_asleep() const;

  /// Nothing if it is still running at the deadline.
  std::optional<Ending> wait_until(Clock::time_point deadline) const;

 private:
  int id_ = 0;
  Descriptor lifeline_;
};

/// What a command wrote.
struct Captured {
  std::optional<Ending> ending;  ///< Nothing if it was stopped.
  std::string output;
  std::string errors;
};

/// Runs a command with `input` as its stdin, until it ends, `limit` passes or `give_up` says so.
Captured run_captured(Launch launch, std::string_view input, Clock::duration limit,
                      const std::function<bool()>& give_up = {});

/// The file that a child with that environment would run for this name, if there is one.
std::optional<std::string> find_program(const std::string& name,
                                        const Environment& environment = {});

/// The value that a child would see, or "".
std::string variable_in(const Environment& environment, const char* name);

/// The cores that this process may use.
size_t usable_cores();

/// A file that is built or installed with the running program, such as a worker.
std::optional<std::filesystem::path> find_companion(const std::filesystem::path& name);

/// The same. Throws EnvironmentError if it is missing.
std::filesystem::path companion_file(const std::filesystem::path& name);

}  // namespace gpufuzz
