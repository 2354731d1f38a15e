#include "backends/builtin/device.h"

namespace gpufuzz::builtin {

std::unique_ptr<Device> make_cuda_device() {
  throw EnvironmentError("gpufuzz was built without the CUDA Toolkit; install it and build again");
}

}  // namespace gpufuzz::builtin
