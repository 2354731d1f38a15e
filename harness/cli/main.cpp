#include <malloc.h>

#include <algorithm>
#include <iostream>

#include "harness/cli/command_line.h"
#include "harness/run/interrupt.h"
#include "program/error.h"
#include "program/text.h"
#include "reports/escape.h"

namespace {

// To `git bisect run`, 125 skips a commit and 128 stops; 2 and 3 would mark the commit as bad.
constexpr int kBisectSkip = 125;
constexpr int kBisectStop = 128;

/// Wherever an error's text is passed on, this says more than "std::bad_alloc".
struct OutOfHostMemory : std::bad_alloc {
  const char* what() const noexcept override {
    return "this machine has too little memory for that; use smaller arrays, fewer --jobs, or a "
           "higher memory limit";
  }
};

int complain(const std::exception& error, int status) {
  std::cerr << "gpufuzz: " << gpufuzz::printable(gpufuzz::one_line(error.what(), 2000)) << "\n";
  return status;
}

}  // namespace

int main(int count, char** words) {
  using namespace gpufuzz;
  // Arrays come and go by the thousand each second; handing each back to the system costs more
  // than computing it. Each thread may keep this much, and malloc_trim does not reach that.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  std::set_new_handler([] { throw OutOfHostMemory(); });
  catch_interrupts();
  const std::vector<std::string> arguments(words + 1, words + count);
  const bool bisecting =
      count > 1 && arguments[0] == "replay" && std::ranges::count(arguments, "--bisect") > 0;
  try {
    const int status = CommandLine().run(arguments);
    return std::cout.flush() ? status : throw EnvironmentError("cannot write to standard output");
  } catch (const InputError& error) {
    return complain(error, bisecting ? kBisectStop : kBadInput);
  } catch (const std::exception& error) {
    return complain(error, bisecting ? kBisectSkip : kBrokenEnvironment);
  }
}
