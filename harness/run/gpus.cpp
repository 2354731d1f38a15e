#include "harness/run/gpus.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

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
  int cards = 0;
  bool last_is_whole = false;
  for (const std::string_view line : split(listing, '\n')) {
    if (line.starts_with("GPU ")) {
      gpus.push_back(std::to_string(cards++));
      last_is_whole = true;
    } else if (const size_t uuid = line.find("MIG-"); uuid != std::string_view::npos) {
      // "  MIG 1g.10gb Device 0: (UUID: MIG-...)". The instances take the place of their card.
      if (std::exchange(last_is_whole, false)) {
        gpus.pop_back();
      }
      gpus.emplace_back(line.substr(uuid, line.find(')', uuid) - uuid));
    }
  }
  return gpus;
}

}  // namespace gpufuzz
