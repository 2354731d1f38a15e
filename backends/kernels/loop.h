#pragma once

#include <unordered_map>

#include "program/case.h"

namespace gpufuzz::kernels {

/// Binds a loop's names around each call of `run_body`, and lets go of them after each pass.
template <class Held, class RunBody>
void run_loop(const Loop& loop, std::unordered_map<Name, Held>& values, RunBody run_body) {
  std::vector<Held> current;
  current.reserve(loop.carried.size());
  for (const Carried& carried : loop.carried) {
    current.push_back(values.at(carried.initial));
  }
  for (int64_t pass = 0; pass < loop.passes; ++pass) {
    for (size_t i = 0; i < current.size(); ++i) {
      values[loop.carried[i].parameter] = std::move(current[i]);
    }
    run_body();
    for (size_t i = 0; i < current.size(); ++i) {
      current[i] = values.at(loop.carried[i].next);
    }
    for (const Carried& carried : loop.carried) {
      values.erase(carried.parameter);
    }
    for (const Statement& statement : loop.body) {
      for (const Value& value : values_defined(statement)) {
        values.erase(value.name);
      }
    }
  }
  for (size_t i = 0; i < current.size(); ++i) {
    values[loop.carried[i].result] = std::move(current[i]);
  }
}

}  // namespace gpufuzz::kernels
