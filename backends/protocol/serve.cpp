#include "backends/protocol/serve.h"

#include <iostream>

#include "backends/protocol/inbox.h"
#include "backends/protocol/shared_arrays.h"

namespace gpufuzz {
namespace {

std::span<uint8_t> memory_at(const SharedPlace& place, const SharedArrays& arrays) {
  const size_t size = arrays.bytes().size();
  if (place.offset > size || place.bytes > size || place.room > size || place.end() > size) {
    throw ProtocolError("a run's arrays lie outside the shared memory");
  }
  return arrays.bytes().subspan(place.offset, place.bytes + place.room);
}

void answer_requests(Inbox inbox, Channel& channel, const Served& served) {
  Program program;
  std::optional<SharedArrays> arrays;
  while (true) {
    auto [request, payload] = inbox.next();
    if (auto* prepare = std::get_if<Prepare>(&request)) {
      program = std::move(prepare->program);
      channel.send(encode_reply(Report{prepare->id, Report::Status::Prepared}));
      continue;
    }
    const Run& run = std::get<Run>(request);
    if (run.shared && !arrays) {
      arrays.emplace(Descriptor(kWorkerArrays));
      if (served.share) {
        served.share(arrays->bytes());
      }
    }
    const std::span<uint8_t> memory = run.shared ? memory_at(*run.shared, *arrays) : payload;
    const size_t input_bytes = run.shared ? run.shared->bytes : payload.size();
    Outputs outputs(memory.subspan(input_bytes));
    Report report = served.run(program, run, memory.first(input_bytes), outputs);
    report.id = run.id;
    if (outputs.shared_bytes() > 0) {
      report.shared = outputs.shared_bytes();
    }
    channel.send(encode_reply(report), outputs.payload());
  }
}

void greet_and_answer(const std::function<Served(const Start&)>& start) {
  const auto channel =
      std::make_shared<Channel>(Descriptor(kWorkerInput), Descriptor(kWorkerOutput));
  Served served;
  try {
    served = start(std::get<Start>(decode_request(channel->receive(0).message)));
  } catch (const EnvironmentError& error) {
    return channel->send(encode_reply(Unavailable{error.what()}));
  }
  served.declared.shared_memory = true;
  channel->send(encode_reply(served.declared));
  if (served.declared.footprint > 0) {
    channel->prefer_spinning();
  }
  answer_requests({channel, served.declared.in_flight > 1}, *channel, served);
}

}  // namespace

int serve(const std::function<Served(const Start&)>& start) {
  try {
    greet_and_answer(start);
  } catch (const ChannelClosed&) {
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}

}  // namespace gpufuzz
