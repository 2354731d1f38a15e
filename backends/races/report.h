#pragma once

// A race as it leaves the process in which it was found.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/names.h"

namespace gpufuzz::races {

enum class Use : uint8_t { Read, Write, Atomic };

/// What can appear in a timeline.
enum class Act : uint8_t {
  Kernel,
  Upload,
  Download,
  Copy,
  Memset,
  Allocation,
  Free,
  Callback,
  HostAccess,
  Record,    ///< Of an event.
  Wait,      ///< Of a stream, for an event or a value.
  HostWait,  ///< A synchronising call, or a query that succeeded.
};

/// Stands for the number of a stream where there is none: for the host, or an unused stream.
constexpr int64_t kNoStream = -1;

/// Where the program asked for something. The stacks are as preload::Record describes them.
struct Origin {
  std::string name;  ///< Of the kernel, or else of the call.
  std::string python_stack;
  std::string native_stack;
};

struct Step {
  Act act = Act::Kernel;
  Origin origin;
  int64_t stream = kNoStream;  ///< Numbered as in a schedule, as is `launch`.
  int64_t launch = -1;
  int64_t awaited_stream = kNoStream;  ///< Of a wait.
  uint64_t sequence = 0;               ///< Counts the steps of the process.
  uint64_t microseconds = 0;           ///< On the host, since the first step.
  bool in_graph = false;
};

struct Access {
  Step step;
  Use use = Use::Read;
};

struct Block {
  Step allocation;
  uint64_t address = 0;
  uint64_t bytes = 0;
};

struct Race {
  Access first;  ///< In the order in which the program asked for them.
  Access second;
  uint64_t address = 0;  ///< Of the first byte that both touch.
  uint64_t bytes = 0;
  std::optional<Step> producer;  ///< What wrote that byte before both.
  std::optional<Block> block;
  std::vector<Step> timeline;  ///< Without stacks.
  /// Another host thread had waited for the first access when the second was asked for. So this is
  /// a race only if that thread does not tell the one that asked.
  bool across_threads = false;
};

std::string encode_race(const Race& race);
/// Nothing if the text is damaged.
std::optional<Race> decode_race(std::string_view text);

}  // namespace gpufuzz::races

template <>
struct gpufuzz::Spelling<gpufuzz::races::Use> {
  static constexpr std::string_view kWhat = "kind of access";
  static constexpr auto kNames = spelled("reads", "writes", "updates");
};

template <>
struct gpufuzz::Spelling<gpufuzz::races::Act> {
  static constexpr std::string_view kWhat = "kind of step";
  static constexpr auto kNames =
      spelled("kernel", "upload", "download", "copy", "memset", "allocation", "free", "callback",
              "host", "record", "wait", "host-wait");
};
