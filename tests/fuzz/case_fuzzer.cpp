// Any text is refused with an InputError, or is a case that prints and reads back the same.

#include <stdexcept>

#include "program/files.h"
#include "program/parse.h"
#include "program/print.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace gpufuzz;
  const std::string text = normalise_text({data, size});
  // A CSV input must not lead out of the working folder.
  const size_t csv = lower_case(text).find("csv");
  if (csv != std::string::npos && text.find('/', csv) != std::string::npos) {
    return 0;
  }
  Case read;
  try {
    read = parse_case(text, "fuzzed.case");
  } catch (const InputError&) {
    return 0;
  }
  const std::string printed = print_program(read.program);
  if (print_program(parse_case(print_case(read), "printed.case").program) != printed) {
    throw std::logic_error("this reads back as another program:\n" + printed);
  }
  return 0;
}
