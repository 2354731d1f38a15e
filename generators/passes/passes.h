#pragma once

#include <functional>
#include <set>
#include <span>
#include <string_view>

#include "program/capabilities.h"

namespace gpufuzz {

/// The items [first, last) of a pass, in a validated program that the pass may edit.
struct Edit {
  Program& program;
  size_t first;
  size_t last;
  const Capabilities& backend;

  Block& block() const { return program.statements; }
  bool covers(size_t item) const { return first <= item && item < last; }
};

/// A way to simplify a program: a function, and a row in the table at the end of its file. A pass
/// only proposes, so its result may be invalid or unchanged. It must never undo another pass.
struct ProgramPass {
  std::string_view name;
  size_t (*count)(const Program&);
  void (*apply)(const Edit&);
  bool chunked;  ///< It takes several items at once; otherwise `last` is `first + 1`.
};

/// All of them, in the order in which they run.
std::span<const ProgramPass> program_passes();

std::span<const ProgramPass> statement_passes();
std::span<const ProgramPass> data_passes();
std::span<const ProgramPass> stress_passes();

size_t count_once(const Program& program);

/// The inputs, ops and loops, nested ones included.
size_t count_values(const Program& program);

/// Calls `change` on the value statements that the edit covers, counting nested ones too.
void for_covered_values(const Edit& edit, const std::function<void(Statement&)>& change);

/// The n-th of the seeds whose usual data start with different numbers. Inputs that start alike
/// would hide that one was overwritten by the other, once they are down to one element.
uint64_t distinct_seed(size_t n);

/// Gives the inputs, constants and casts of one type another, except those that are `spared`.
void change_type(Block& block, DType from, DType to, const std::set<Name>& spared);

/// Replaces the chosen outermost ops and loops by inputs that hold their values.
void replace_by_values(Block& block, const Accuracy& accuracy,
                       const std::function<bool(const Statement&)>& chosen);

}  // namespace gpufuzz
