#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backends/races/report.h"
#include "program/capabilities.h"

// The messages of docs/protocol.md. The decoders throw ProtocolError.
namespace gpufuzz {

constexpr int kProtocol = 1;

struct Start {
  std::string device;
  std::vector<std::string> faults;
  bool careless = false;
  bool races = false;  ///< A worker that simulates its device is to check for them itself.
};

struct Prepare {
  uint64_t id = 0;
  Program program;  ///< Its inputs have types, and no data.
};

/// Where a run's arrays lie in the shared memory.
struct SharedPlace {
  uint64_t offset = 0;
  uint64_t bytes = 0;  ///< Of the inputs.
  uint64_t room = 0;   ///< Right behind those, for the outputs.

  uint64_t end() const { return offset + bytes + room; }
};

struct Run {
  uint64_t id = 0;
  bool scrub = false;  ///< A program like this one may have left its results in memory.
  std::optional<SharedPlace> shared;
};

using Request = std::variant<Start, Prepare, Run>;

std::string encode_start(const Start& start);
std::string encode_run(const Run& run);
/// `program` comes from encode_program().
std::string encode_prepare(uint64_t id, std::string_view program);
/// The settings and statements of a validated program, for encode_prepare().
std::string encode_program(const Program& program);
Prepare decode_prepare(std::string_view message);
Request decode_request(std::string_view message);

/// The worker cannot run here: its runtime or its device is missing.
struct Unavailable {
  std::string message;
};

/// The answer to a Prepare or a Run.
struct Report {
  enum class Status : uint8_t { Prepared, Done, Rejected, OutOfMemory };

  uint64_t id = 0;
  Status status = Status::Done;
  std::string message;             ///< What the runtime said, if it failed.
  StressCounts stress;             ///< What the worker applied itself.
  std::vector<uint64_t> memory;    ///< The bytes in use at each `measure`.
  Name early_free;                 ///< An external input that was handed back while in use.
  bool spent = false;              ///< The worker asks to be replaced.
  std::optional<uint64_t> shared;  ///< The bytes of the outputs, if they are in the shared memory.
  std::vector<races::Race> races;
};

template <>
struct Spelling<Report::Status> {
  static constexpr std::string_view kWhat = "type of reply";
  static constexpr auto kNames = spelled("prepared", "done", "rejected", "out-of-memory");
};

using Reply = std::variant<Capabilities, Unavailable, Report>;

std::string encode_reply(const Reply& reply);
Reply decode_reply(std::string_view message);

}  // namespace gpufuzz
