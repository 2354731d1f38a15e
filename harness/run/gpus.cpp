#include "harness/run/gpus.h"

#include <unistd.h>

#include <cstdlib>

#include "backends/protocol/process.h"
#include "program/error.h"
#include "program/text.h"

namespace gpufuzz {
namespace {

std::string driver_listing() {
  const Descriptor output = make_memory_file();
  try {
    const Process lister({{"nvidia-smi", "--list-gpus"},
                          {},
                          {{STDOUT_FILENO, output.get()}, {STDERR_FILENO, output.get()}}});
    lister.wait_until(Clock::now() + std::chrono::seconds(30));
  } catch (const EnvironmentError&) {
    return "";
  }
  return read_tail(output, 1 << 16);
}

}  // namespace

std::vector<std::string> visible_gpus() {
  std::vector<std::string> gpus;
  if (const char* listed = std::getenv("CUDA_VISIBLE_DEVICES")) {
    for (std::string_view gpu : split(listed, ',')) {
      // CUDA reads no further than an entry that names nothing, such as -1.
      if (gpu = trim(gpu); gpu.empty() || gpu.starts_with('-')) {
        break;
      }
      gpus.emplace_back(gpu);
    }
    return gpus;
  }
  const std::string listing = driver_listing();
  for (const std::string_view line : split(listing, '\n')) {
    if (line.starts_with("GPU ")) {
      gpus.push_back(std::to_string(gpus.size()));
    }
  }
  return gpus;
}

}  // namespace gpufuzz
