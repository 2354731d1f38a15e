#include "tests/backends/preload/fixture.h"

#include "backends/protocol/process.h"

namespace gpufuzz::testing {

Environment stand_in_environment() {
  return {{"LD_LIBRARY_PATH", companion_file("stand-in")},
          {"GPUFUZZ_SANITIZER", companion_file("stand-in/libcuda.so.1")}};
}

std::vector<std::string> script_command(const std::string& script, const std::string& route) {
  return {companion_file("gpufuzz-cuda-script"), route, script};
}

void OnEachDriver::SetUp() {
  if (GetParam() == "Gpu") {
    static const bool has_gpu = run_command(folder, script_command("")).status == 0;
    if (!has_gpu) {
      GTEST_SKIP() << "this machine has no CUDA driver with a GPU";
    }
  }
}

Environment OnEachDriver::driver_environment() const {
  return GetParam() == "Gpu" ? Environment{} : stand_in_environment();
}

}  // namespace gpufuzz::testing
