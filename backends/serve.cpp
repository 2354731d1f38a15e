#include "backends/serve.h"

#include <iostream>

#include "backends/channel.h"
#include "program/case_limits.h"

namespace gpufuzz {
namespace {

/// The inputs of the largest case that the limits allow.
constexpr uint64_t kLargestPayload = limits::kCaseElements * sizeof(double);

void answer_requests(Channel& channel, const std::function<Served(const Start&)>& start) {
  Served served;
  try {
    served = start(std::get<Start>(decode_request(channel.receive(0).message)));
  } catch (const EnvironmentError& error) {
    return channel.send(encode_reply(Unavailable{error.what()}));
  }
  channel.send(encode_reply(served.declared));
  if (served.declared.footprint > 0) {
    channel.prefer_spinning();
  }
  Program program;
  while (true) {
    const Frame frame = channel.receive(kLargestPayload);
    Request request = decode_request(frame.message);
    if (auto* prepare = std::get_if<Prepare>(&request)) {
      program = std::move(prepare->program);
      channel.send(encode_reply(Report{prepare->id, Report::Status::Prepared}));
      continue;
    }
    const Run& run = std::get<Run>(request);
    Bytes outputs;
    Report report = served.run(program, run, frame.payload, outputs);
    report.id = run.id;
    channel.send(encode_reply(report), outputs);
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
