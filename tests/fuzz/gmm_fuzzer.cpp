// Any file is refused with an InputError, or is a problem whose gradient is a valid case or is past
// a limit. CSV inputs go through the same reader of numbers.

#include <unistd.h>

#include <stdexcept>

#include "backends/protocol/process.h"
#include "generators/gmm.h"
#include "program/validate.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace gpufuzz;
  const Descriptor file = make_memory_file();
  if (write(file.get(), data, size) != static_cast<ssize_t>(size)) {
    throw std::runtime_error("cannot write the input");
  }
  try {
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    Case gradient = gmm_gradient(read_gmm(path, size % 2 == 0 ? DType::F32 : DType::F64));
    validate(gradient.program);
  } catch (const InputError&) {
    return 0;
  } catch (const InvalidProgram&) {
    return 0;
  }
  return 0;
}
