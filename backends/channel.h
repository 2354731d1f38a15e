#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "backends/process.h"
#include "program/types.h"

namespace gpufuzz {

/// The descriptors on which a worker reads and writes frames.
constexpr int kWorkerInput = 3;
constexpr int kWorkerOutput = 4;

/// A JSON message, and the bytes of the arrays that go with it.
struct Frame {
  std::string message;
  Bytes payload;
};

struct ChannelClosed : std::runtime_error {
  ChannelClosed() : std::runtime_error("the other side closed its end") {}
};
struct ChannelTimeout : std::runtime_error {
  ChannelTimeout() : std::runtime_error("the deadline passed") {}
};
/// The other side sent something that the protocol does not allow.
struct ProtocolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Frames over a pair of pipes. Both methods throw the three errors above.
class Channel {
 public:
  Channel(Descriptor input, Descriptor output);

  void send(std::string_view message, std::span<const uint8_t> payload = {},
            Clock::time_point deadline = Clock::time_point::max());

  /// A payload larger than `most` is refused before any of it is read.
  Frame receive(uint64_t most, Clock::time_point deadline = Clock::time_point::max());

 private:
  void read_exactly(void* target, size_t count, Clock::time_point deadline);

  Descriptor input_;
  Descriptor output_;
};

}  // namespace gpufuzz
