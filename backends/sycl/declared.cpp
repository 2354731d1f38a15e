#include "backends/sycl/declared.h"

#include "backends/kernels/lowering.h"

namespace gpufuzz::sycl_backend {

bool uses_usm(const Program& program) {
  bool found = false;
  for_each<Input>(program.statements, [&](const Input& x) { found |= x.placement.via == "usm"; });
  return found;
}

Capabilities declared(const std::string& /*runtime*/, const std::string& device) {
  Capabilities backend = basic_capabilities();
  kernels::restrict_to_kernels(backend);
  backend.name = "sycl:" + device;
  backend.measures = false;
  backend.streams = kQueues;
  backend.hints = {};
  backend.calls = {{"input", {"copy", "usm"}}, {"output", {"copy", "write_back"}}};
  backend.careless = "naming the events that work on USM depends on";
  // SYCL takes the accuracy of its functions from OpenCL.
  backend.accuracy = {{{Op::Div, 2.5}, {Op::Sqrt, 3}, {Op::Sin, 4}, {Op::Cos, 4}, {Op::Tanh, 5}},
                      true};
  // The overhead is for work areas and empty arrays. SYCL does not say when a destroyed
  // buffer's memory is free again.
  backend.memory = {Contract::FailsCleanly, 64 << 10, 256, true};
  if (device != "cpu") {
    backend.driver_stress = {Stress::Stall, Stress::Poison, Stress::Evict};
  }
  backend.stress = backend.driver_stress | StressModes{Stress::EarlyRelease};
  return backend;
}

}  // namespace gpufuzz::sycl_backend
