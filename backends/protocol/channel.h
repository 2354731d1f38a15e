#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "backends/protocol/process.h"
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

/// The program was asked to end or has run out of time, and has stopped waiting for the other side.
struct Abandoned : EnvironmentError {
  Abandoned() : EnvironmentError("the run ended while it was waiting for a worker") {}
};

/// From now on, every channel's wait throws Abandoned once `test` holds.
void abandon_waits_when(bool (*test)());

/// Frames over a pair of pipes. Both methods throw the four errors above.
class Channel {
 public:
  Channel(Descriptor input, Descriptor output);

  /// Makes a wait start by asking again and again, if there are cores to spare. A GPU runs a case
  /// in less time than it can take to put a process to sleep and wake it.
  void prefer_spinning();
  Duration spin() const { return spin_; }

  /// Makes each wait end as if the pipe had closed once `peer` has ended. A child of the peer may
  /// hold the pipe open.
  void watch(const Process& peer) { peer_ = &peer; }

  /// Makes each wait throw Abandoned from then on.
  void give_up_at(Clock::time_point time) { give_up_ = time; }

  /// The bytes that can be sent while the other side reads none.
  size_t capacity() const { return capacity_; }

  void send(std::string_view message, std::span<const uint8_t> payload = {},
            Clock::time_point deadline = Clock::time_point::max());

  /// Waits until receive() has something to read. Returns false at the deadline.
  bool has_input(Clock::time_point deadline);

  /// A payload larger than `most` is refused before any of it is read.
  Frame receive(uint64_t most, Clock::time_point deadline = Clock::time_point::max());

 private:
  void await_ready(const Descriptor& pipe, int16_t events, Clock::time_point deadline) const;
  size_t read_some(void* target, size_t count, Clock::time_point deadline);
  void read_exactly(void* target, size_t count, Clock::time_point deadline);

  Descriptor input_;
  Descriptor output_;
  const Process* peer_ = nullptr;
  Clock::time_point give_up_ = Clock::time_point::max();
  size_t capacity_ = 0;
  Duration spin_{};
  Bytes buffer_;
  std::span<const uint8_t> unread_;  ///< Of the buffer.
};

}  // namespace gpufuzz
