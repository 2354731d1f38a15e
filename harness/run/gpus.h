#pragma once

#include <string>
#include <vector>

namespace gpufuzz {

/// The GPUs that this process may use, each as CUDA_VISIBLE_DEVICES would name it: those that the
/// variable lists, or else those that nvidia-smi does. The harness itself never starts CUDA.
std::vector<std::string> visible_gpus();

}  // namespace gpufuzz
