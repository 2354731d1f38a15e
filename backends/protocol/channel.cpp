#include "backends/protocol/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace gpufuzz {
namespace {

constexpr uint32_t kLargestMessage = 64 << 20;

/// The length of the message as 4 bytes, and that of the payload as 8.
using FrameHeader = std::array<uint8_t, 12>;

std::atomic<bool (*)()> abandon_test{nullptr};

}  // namespace

void Channel::await_ready(const Descriptor& pipe, int16_t events,
                          Clock::time_point deadline) const {
  bool (*const abandoned)() = abandon_test;
  const auto now = Clock::now();
  if (now > give_up_ || (abandoned != nullptr && abandoned())) {
    throw Abandoned();
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count();
  pollfd request{pipe.get(), events, 0};
  const int64_t longest = peer_ != nullptr ? 50 : 60'000;
  if (poll(&request, 1, static_cast<int>(std::clamp<int64_t>(left, 0, longest))) != 0) {
    return;
  }
  // The peer may have written its last words just before it ended, so the pipe is asked again.
  if (peer_ != nullptr && peer_->wait_until(now) && poll(&request, 1, 0) == 0) {
    throw ChannelClosed();
  }
  if (left <= 0) {
    throw ChannelTimeout();
  }
}

void abandon_waits_when(bool (*test)()) { abandon_test = test; }

Channel::Channel(Descriptor input, Descriptor output)
    : input_(std::move(input)), output_(std::move(output)), buffer_(16 << 10) {
  fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  // Most cases then fit into the pipe whole. If the system refuses, frames only take more trips.
  constexpr int kPipeBytes = 1 << 20;
  fcntl(input_.get(), F_SETPIPE_SZ, kPipeBytes);
  fcntl(output_.get(), F_SETPIPE_SZ, kPipeBytes);
  capacity_ = std::max(fcntl(output_.get(), F_GETPIPE_SZ), 0);
}

void Channel::send(std::string_view message, std::span<const uint8_t> payload,
                   Clock::time_point deadline) {
  const auto message_size = static_cast<uint32_t>(message.size());
  const uint64_t payload_size = payload.size();
  FrameHeader header{};
  std::memcpy(header.data(), &message_size, sizeof message_size);
  std::memcpy(header.data() + sizeof message_size, &payload_size, sizeof payload_size);
  std::array<iovec, 3> parts{{{header.data(), header.size()},
                              {const_cast<char*>(message.data()), message.size()},
                              {const_cast<uint8_t*>(payload.data()), payload.size()}}};
  for (size_t left = header.size() + message.size() + payload.size(); left > 0;) {
    const ssize_t count = writev(output_.get(), parts.data(), parts.size());
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
      throw ChannelClosed();
    }
    auto written = static_cast<size_t>(std::max<ssize_t>(count, 0));
    left -= written;
    for (iovec& part : parts) {
      const size_t taken = std::min(written, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + taken, part.iov_len - taken};
      written -= taken;
    }
    if (left > 0) {
      await_ready(output_, POLLOUT, deadline);
    }
  }
}

void Channel::prefer_spinning() {
  constexpr size_t kSpareCores = 8;
  spin_ = usable_cores() >= kSpareCores ? std::chrono::milliseconds(1) : Duration::zero();
}

size_t Channel::read_some(void* target, size_t count, Clock::time_point deadline) {
  for (const auto sleep_from = Clock::now() + spin_;;) {
    const ssize_t got = read(input_.get(), target, count);
    if (got > 0) {
      return got;
    }
    if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
      throw ChannelClosed();
    }
    if (Clock::now() >= sleep_from) {
      await_ready(input_, POLLIN, deadline);
    }
  }
}

void Channel::read_exactly(void* target, size_t count, Clock::time_point deadline) {
  for (std::span rest(static_cast<uint8_t*>(target), count); !rest.empty();) {
    if (unread_.empty() && rest.size() >= buffer_.size()) {
      rest = rest.subspan(read_some(rest.data(), rest.size(), deadline));
      continue;
    }
    if (unread_.empty()) {
      unread_ = {buffer_.data(), read_some(buffer_.data(), buffer_.size(), deadline)};
    }
    const size_t taken = std::min(rest.size(), unread_.size());
    std::memcpy(rest.data(), unread_.data(), taken);
    rest = rest.subspan(taken);
    unread_ = unread_.subspan(taken);
  }
}

bool Channel::has_input(Clock::time_point deadline) {
  try {
    if (unread_.empty()) {
      unread_ = {buffer_.data(), read_some(buffer_.data(), buffer_.size(), deadline)};
    }
  } catch (const ChannelTimeout&) {
    return false;
  }
  return true;
}

Frame Channel::receive(uint64_t most, Clock::time_point deadline) {
  FrameHeader header{};
  read_exactly(header.data(), header.size(), deadline);
  uint32_t message_size = 0;
  uint64_t payload_size = 0;
  std::memcpy(&message_size, header.data(), sizeof message_size);
  std::memcpy(&payload_size, header.data() + sizeof message_size, sizeof payload_size);
  if (message_size > kLargestMessage) {
    throw ProtocolError("a frame's message is past the limit of 64MiB, or is no frame at all");
  }
  if (payload_size > most) {
    throw ProtocolError("a frame carries " + std::to_string(payload_size) +
                        " bytes where at most " + std::to_string(most) + " belong");
  }
  // The message gets its memory as it arrives, since its length may be anything that was written.
  constexpr size_t kStep = 64 << 10;
  Frame frame{{}, Bytes(payload_size)};
  while (frame.message.size() < message_size) {
    const size_t got = frame.message.size();
    frame.message.resize(std::min<size_t>(message_size, 2 * got + kStep));
    read_exactly(frame.message.data() + got, frame.message.size() - got, deadline);
  }
  read_exactly(frame.payload.data(), payload_size, deadline);
  return frame;
}

}  // namespace gpufuzz
