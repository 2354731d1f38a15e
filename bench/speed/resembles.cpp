// Usage: gpufuzz-resembles FOUND.case KNOWN.case...
//
// Prints the first known case whose signature and symptom the reduced case FOUND has. It runs
// nothing, so it judges the findings of any release of gpufuzz alike.

#include <iostream>

#include "harness/triage/known/matching.h"
#include "program/parse.h"

namespace gpufuzz {
namespace {

Kind kind_of(const Case& stored) { return stored.header.rate.value().kind; }

Failing failing_in(const std::string& path) {
  Failing failing{read_case(path)};
  const std::string& note = failing.program.header.notes.at(0);
  failing.failure = {.kind = kind_of(failing.program), .detail = note.substr(note.find(' ') + 1)};
  return failing;
}

void print_resembled(const Failing& failing, std::span<const std::string> paths) {
  Capabilities compiler;
  compiler.pack = 1;  // An error then goes by its message.
  for (const std::string& path : paths) {
    const Case known = read_case(path);
    if (resembles({path, signature_of_stored(known, kind_of(known), false)}, failing, compiler)) {
      std::cout << path << "\n";
      return;
    }
  }
}

}  // namespace
}  // namespace gpufuzz

int main(int count, char** words) {
  try {
    const std::vector<std::string> given(words + 1, words + count);
    const gpufuzz::Failing failing = gpufuzz::failing_in(given.at(0));
    gpufuzz::print_resembled(failing, std::span(given).subspan(1));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return EXIT_FAILURE;
  }
}
