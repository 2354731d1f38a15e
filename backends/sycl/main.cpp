#include <dlfcn.h>

#include "backends/protocol/serve.h"
#include "backends/sycl/declared.h"
#include "backends/sycl/executor.h"

namespace gpufuzz::sycl_backend {
namespace {

Capabilities declaration(const std::string& name, const Description& device) {
  Capabilities backend = declared("sycl", name);
  backend.versions = device.versions;
  if (name != "cpu") {
    backend.free_memory = device.memory / 4 * 3;  // SYCL does not say how much is free.
    backend.footprint = uint64_t{1} << 30;
  }
  return backend;
}

/// A runtime may compile a kernel at its first launch. Within a run, that looks like a hang.
void launch_every_kernel(Device& device) {
  using enum kernels::Element;
  try {
    for (const bool usm : {false, true}) {
      const Handle operand = device.allocate(1, usm);
      const Handle result = device.allocate(1, usm);
      for (const kernels::Element element : {U8, I32, U32, I64, F32, F64}) {
        kernels::Kernel kernel{.routine = kernels::Routine::Fill, .element = element, .items = 1};
        device.launch(0, kernel, {}, operand);
        kernel.routine = kernels::Routine::Strided;
        device.launch(0, kernel, {operand}, result);
      }
      device.finish();
    }
  } catch (const std::exception& error) {
    throw EnvironmentError(std::string("SYCL cannot launch a kernel: ") + error.what());
  }
}

Served start_serving(const Start& start) {
  std::vector<bool> in_order(kQueues);
  for (int queue = 0; queue < kQueues; ++queue) {
    in_order[queue] = is_in_order(queue);
  }
  // A runtime may launch from a thread of its own, and it is this one that then waits.
  if (void* count_waits = dlsym(RTLD_DEFAULT, "gpufuzz_count_waits")) {
    reinterpret_cast<void (*)(uint32_t)>(count_waits)(0);
  }
  std::shared_ptr<Device> device;
  try {
    device = std::make_shared<Device>(start.device != "cpu", in_order, start.careless);
  } catch (const std::exception& error) {
    throw EnvironmentError(std::string("SYCL has no such device: ") + error.what());
  }
  launch_every_kernel(*device);
  return {declaration(start.device, device->describe()),
          [=](const Program& program, const Run& run, auto inputs, Outputs& outputs) {
            return execute(*device, program, run.scrub, inputs, outputs);
          }};
}

}  // namespace
}  // namespace gpufuzz::sycl_backend

int main() { return gpufuzz::serve(gpufuzz::sycl_backend::start_serving); }
