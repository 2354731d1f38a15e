// Any bytes, taken as frames and as a bare message, are decoded or get a ProtocolError.

#include <unistd.h>

#include <stdexcept>

#include "backends/protocol/channel.h"
#include "backends/protocol/messages.h"

namespace gpufuzz {
namespace {

void decode_as_reply(std::string_view message) {
  Reply reply;
  try {
    reply = decode_reply(message);
  } catch (const ProtocolError&) {
    return;
  }
  if (decode_reply(encode_reply(reply)).index() != reply.index()) {
    throw std::logic_error("a reply reads back as another type");
  }
}

void decode_both_ways(std::string_view message) {
  decode_as_reply(message);
  try {
    decode_request(message);
  } catch (const ProtocolError&) {
    return;
  }
}

void decode_frames(std::string_view bytes) {
  Descriptor file = make_memory_file();
  if (pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw std::runtime_error("cannot write the input");
  }
  Channel channel(std::move(file), Descriptor());
  try {
    while (true) {
      decode_both_ways(channel.receive(1 << 16).message);
    }
  } catch (const ChannelClosed&) {
    return;
  } catch (const ProtocolError&) {
    return;
  }
}

}  // namespace
}  // namespace gpufuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  gpufuzz::decode_both_ways({data, size});
  gpufuzz::decode_frames({data, size});
  return 0;
}
