#include <iostream>

#include "program/error.h"

int main() {
  std::cerr << "gpufuzz: this build has no commands\n";
  return gpufuzz::kBadInput;
}
