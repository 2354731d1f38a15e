#include <malloc.h>
#include <sys/resource.h>

#include <iostream>

#include "backends/builtin/executor.h"
#include "backends/channel.h"
#include "program/case_limits.h"

namespace gpufuzz::builtin {
namespace {

/// The inputs of the largest case that the limits allow.
constexpr uint64_t kLargestPayload = limits::kCaseElements * sizeof(double);

Capabilities declaration(const Device& device) {
  Capabilities declared = every_capability();
  declared.hints = {Hint::Pinned, Hint::External, Hint::Boxed};
  declared.dtypes_of(Op::Fft) = declared.dtypes_of(Op::Gradient) = {};
  declared.huge_bytes = 0;
  declared.dtypes_of(Op::ScatterAdd).erase(DType::U8);  // A GPU has no atomic addition of bytes.
  declared.streams = kCaseStreams;
  declared.versions["builtin"] = GPUFUZZ_VERSION;
  declared.memory = {Contract::Evicts, 0, kGranule};
  declared.faults = Faults::all().names();
  device.describe(declared);
  return declared;
}

std::unique_ptr<Machine> start_machine(const Start& start) {
  Faults faults;
  for (const std::string& name : start.faults) {
    // The harness reports a name that the declaration does not list.
    if (const auto fault = find_named<Fault>(name)) {
      faults.insert(*fault);
    }
  }
  if (faults.has(Fault::Crash)) {
    const rlimit no_core_files{};
    setrlimit(RLIMIT_CORE, &no_core_files);
  }
  return std::make_unique<Machine>(start.device == "cuda" ? make_cuda_device() : make_sim_device(),
                                   faults);
}

/// The simulator's memory is the host's, and would stay as large as the largest case made it.
void hand_back_memory(Machine& machine) {
  constexpr uint64_t kWorthKeeping = 2 << 20;
  if (machine.blocks.used() + machine.pinned.used() > kWorthKeeping) {
    machine.blocks.renew();
    machine.pinned.renew();
    malloc_trim(0);
  }
}

void serve(Channel& channel) {
  std::unique_ptr<Machine> machine;
  try {
    machine = start_machine(std::get<Start>(decode_request(channel.receive(0).message)));
  } catch (const EnvironmentError& error) {
    return channel.send(encode_reply(Unavailable{error.what()}));
  }
  const Capabilities declared = declaration(*machine->device);
  channel.send(encode_reply(declared));
  if (declared.footprint > 0) {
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
    // A simulated run must depend on the case's text alone.
    const Run& run = std::get<Run>(request);
    machine->blocks.reset(run.scrub || declared.footprint == 0);
    machine->pinned.reset(run.scrub || declared.footprint == 0);
    Bytes outputs;
    Report report = execute(*machine, program, frame.payload, outputs);
    report.id = run.id;
    channel.send(encode_reply(report), outputs);
    if (declared.footprint == 0) {
      hand_back_memory(*machine);
    }
  }
}

}  // namespace
}  // namespace gpufuzz::builtin

int main() {
  using namespace gpufuzz;
  try {
    Channel channel{Descriptor(kWorkerInput), Descriptor(kWorkerOutput)};
    builtin::serve(channel);
  } catch (const ChannelClosed&) {
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
