#pragma once

// A schedule is a command and the stress to put on it. docs/exec.md describes its text.

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "backends/preload/shared.h"
#include "program/kinds.h"
#include "program/text.h"

namespace gpufuzz::exec {

enum class Compare : uint8_t { Status, Stdout };

/// Whose accesses the race checker looks at.
enum class RaceScope : uint8_t { All, Device };

/// How a command is run, with or without stress.
struct Setup {
  std::vector<std::string> command;
  std::filesystem::path directory;  ///< Empty for the current one.
  Compare compare = Compare::Stdout;
  std::optional<Duration> timeout;  ///< Without one, it follows from the calm runs.
  uint64_t memory = 0;              ///< The size of the card to pretend, or 0.
  std::optional<RaceScope> races;   ///< If it runs under the race checker.

  bool operator==(const Setup&) const = default;
};

using preload::PoisonRule;
using preload::StallRule;

/// A cap (Evict) or a heap (SmallHeap) in bytes, or the allocation to fail (FailAlloc).
struct Shortage {
  Stress mode = Stress::Evict;
  uint64_t amount = 0;

  bool operator==(const Shortage&) const = default;
};

using Action = std::variant<StallRule, PoisonRule, Shortage>;
using Actions = std::vector<Action>;

struct Schedule {
  Setup setup;
  Actions actions;

  bool operator==(const Schedule&) const = default;
};

Stress mode_of(const Action& action);
StressModes modes_of(const Actions& actions);

std::string format_action(const Action& action);
std::string format_schedule(const Schedule& schedule);

/// As one would type it into a shell, on one line.
std::string format_command(const std::vector<std::string>& command);

/// Whether the first line that is no comment says so.
bool is_schedule_text(std::string_view text);

/// Reads no more than the command, so the schedule's folder need not exist here. Throws InputError.
std::vector<std::string> command_in(std::string_view text, const std::string& file);

/// Throws InputError, naming `file` and the line.
Schedule parse_schedule(std::string_view text, const std::string& file);

}  // namespace gpufuzz::exec

template <>
struct gpufuzz::Spelling<gpufuzz::exec::Compare> {
  static constexpr std::string_view kWhat = "comparison";
  static constexpr auto kNames = spelled("status", "stdout");
};

template <>
struct gpufuzz::Spelling<gpufuzz::exec::RaceScope> {
  static constexpr std::string_view kWhat = "scope of race checking";
  static constexpr auto kNames = spelled("all", "device");
};
