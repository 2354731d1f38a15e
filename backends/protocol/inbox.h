#pragma once

#include <memory>

#include "backends/protocol/channel.h"
#include "backends/protocol/messages.h"

namespace gpufuzz {

struct Received {
  Request request;
  Bytes payload;
};

/// The requests that reach a worker, in order.
class Inbox {
 public:
  /// With `ahead`, a thread of its own reads and decodes them while the worker runs earlier ones.
  /// That thread lasts until the channel closes.
  Inbox(std::shared_ptr<Channel> channel, bool ahead);

  /// Throws what the channel and the decoders throw.
  Received next();

 private:
  struct Queue;

  std::shared_ptr<Channel> channel_;
  std::shared_ptr<Queue> queue_;
};

}  // namespace gpufuzz
