// Usage: gpufuzz-bare-loop cuda|sim FAMILY STATEMENTS ELEMENTS
//
// Notes the launches and copies that the built-in runtime makes for the first cases of seed 1, and
// then makes only those, on one stream, with one wait for each case. Prints the cases a second.

#include <functional>
#include <iostream>

#include "backends/builtin/executor.h"
#include "backends/protocol/process.h"
#include "generators/case_source.h"
#include "reference/interpreter.h"

namespace gpufuzz::builtin {
namespace {

constexpr uint64_t kCases = 500;
constexpr auto kTime = std::chrono::seconds(2);

using Calls = std::vector<std::function<void(Device&)>>;

class RecordingDevice final : public Device {
 public:
  RecordingDevice(Device& real, Calls& calls) : real_(real), calls_(calls) {}

  void launch(int stream, const Kernel& kernel, const Extents& extents) override {
    calls_.emplace_back([=](Device& device) { device.launch(0, kernel, extents); });
    real_.launch(stream, kernel, extents);
  }
  void copy(int stream, void* to, const void* from, uint64_t bytes) override {
    calls_.emplace_back([=](Device& device) { device.copy(0, to, from, bytes); });
    real_.copy(stream, to, from, bytes);
  }
  void set(int stream, void* to, uint8_t byte, uint64_t bytes) override {
    calls_.emplace_back([=](Device& device) { device.set(0, to, byte, bytes); });
    real_.set(stream, to, byte, bytes);
  }

  void describe(Capabilities& declared) const override { real_.describe(declared); }
  std::shared_ptr<uint8_t> reserve(Space space, uint64_t bytes) override {
    return real_.reserve(space, bytes);
  }
  Event record(int stream) override { return real_.record(stream); }
  void wait(int stream, Event event) override { real_.wait(stream, event); }
  bool done(Event event) override { return real_.done(event); }
  void await(Event event) override { real_.await(event); }
  void finish() override { real_.finish(); }
  void stall(const Stall& stall) override { real_.stall(stall); }
  uint64_t end_run() override { return real_.end_run(); }

 private:
  Device& real_;
  Calls& calls_;
};

double bare_rate(Device& device, const GeneratorOptions& options) {
  const CaseSource source(options, 1);
  Calls calls;
  // The pools are never reset, so that each case's inputs stay where its uploads read them.
  Machine machine(std::make_unique<RecordingDevice>(device, calls), {});
  for (uint64_t index = 0; index < kCases; ++index) {
    const Program program = source(index).generated.program;
    Outputs outputs;
    execute(machine, program, input_bytes(program, options.backend.accuracy, 0), outputs);
    calls.emplace_back(&Device::finish);
  }
  const auto start = Clock::now();
  double cases = 0;
  for (; Clock::now() < start + kTime; cases += kCases) {
    for (const auto& call : calls) {
      call(device);
    }
  }
  return cases / std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace
}  // namespace gpufuzz::builtin

int main(int count, char** words) {
  using namespace gpufuzz::builtin;
  try {
    const std::vector<std::string> given(words + 1, words + count);
    const auto device = given.at(0) == "cuda" ? make_cuda_device() : make_sim_device();
    std::cout << bare_rate(*device, {declaration(*device),
                                     {given.at(1)},
                                     {},
                                     std::stoll(given.at(2)),
                                     std::stoll(given.at(3))})
              << "\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
