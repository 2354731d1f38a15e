#include "backends/serve.h"

#include <iostream>

#include "backends/channel.h"
#include "backends/shared_arrays.h"
#include "program/case_limits.h"

namespace gpufuzz {
namespace {

/// The inputs of the largest case that the limits allow.
constexpr uint64_t kLargestPayload = limits::kCaseElements * sizeof(double);

std::span<uint8_t> room_for(const SharedPlace& place, const SharedArrays& arrays) {
  const size_t size = arrays.bytes().size();
  if (place.offset > size || place.room > size - place.offset || place.bytes > place.room) {
    throw ProtocolError("a run's arrays lie outside the shared memory");
  }
  return arrays.bytes().subspan(place.offset, place.room);
}

void answer_requests(Channel& channel, const std::function<Served(const Start&)>& start) {
  Served served;
  try {
    served = start(std::get<Start>(decode_request(channel.receive(0).message)));
  } catch (const EnvironmentError& error) {
    return channel.send(encode_reply(Unavailable{error.what()}));
  }
  served.declared.shared_memory = true;
  channel.send(encode_reply(served.declared));
  if (served.declared.footprint > 0) {
    channel.prefer_spinning();
  }
  Program program;
  std::optional<SharedArrays> arrays;
  while (true) {
    const Frame frame = channel.receive(kLargestPayload);
    Request request = decode_request(frame.message);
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
    const auto place = run.shared ? room_for(*run.shared, *arrays) : std::span<uint8_t>();
    const std::span<const uint8_t> payload = frame.payload;
    Outputs outputs(place);
    Report report =
        served.run(program, run, run.shared ? place.first(run.shared->bytes) : payload, outputs);
    report.id = run.id;
    if (outputs.shared_bytes() > 0) {
      report.shared = outputs.shared_bytes();
    }
    channel.send(encode_reply(report), outputs.payload());
  }
}

}  // namespace

int serve(const std::function<Served(const Start&)>& start) {
  try {
    Channel channel{Descriptor(kWorkerInput), Descriptor(kWorkerOutput)};
    answer_requests(channel, start);
  } catch (const ChannelClosed&) {
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}

}  // namespace gpufuzz
