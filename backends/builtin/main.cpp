#include <malloc.h>
#include <sys/resource.h>

#include "backends/builtin/checked_device.h"
#include "backends/builtin/executor.h"
#include "backends/protocol/serve.h"

namespace gpufuzz::builtin {
namespace {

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
  if (start.device == "cuda") {
    return std::make_unique<Machine>(make_cuda_device(), faults);
  }
  return std::make_unique<Machine>(
      start.races ? std::make_unique<CheckedDevice>(make_sim_device()) : make_sim_device(), faults);
}

/// The simulator's memory is the host's, and would stay as large as the largest case made it.
/// Faulting it in again costs a tenth of a case's time, so what is `usual` is kept.
void hand_back_memory(Machine& machine, double& usual) {
  constexpr double kWorthKeeping = 2 << 20;
  const auto used = static_cast<double>(machine.blocks.used() + machine.pinned.used());
  if (used > std::max(kWorthKeeping, 4 * usual)) {
    machine.blocks.renew();
    machine.pinned.renew();
    malloc_trim(0);
  }
  usual += (std::min(used, 2 * usual + kWorthKeeping) - usual) / 16;
}

Served start_serving(const Start& start) {
  const std::shared_ptr<Machine> machine = start_machine(start);
  const Capabilities declared = declaration(*machine->device);
  const bool simulated = declared.footprint == 0;
  return {declared,
          [=, usual = 0.0](const Program& program, const Run& run, auto inputs,
                           Outputs& outputs) mutable {
            // A simulated run must depend on the case's text alone.
            machine->blocks.reset(run.scrub || simulated);
            machine->pinned.reset(run.scrub || simulated);
            Report report = execute(*machine, program, inputs, outputs);
            if (simulated) {
              hand_back_memory(*machine, usual);
            }
            return report;
          },
          [=](std::span<uint8_t> shared) {
            if (machine->device->pin(shared)) {
              machine->shared = shared;
            }
          }};
}

}  // namespace
}  // namespace gpufuzz::builtin

int main() {
  // Left to itself, glibc raises both after each larger payload, and the heap creeps up with them.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
  return gpufuzz::serve(gpufuzz::builtin::start_serving);
}
