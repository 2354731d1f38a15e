#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_set>

#include "program/case.h"

// Edits that the generators and the reducer share. Unless it says otherwise, an edit may leave a
// program invalid, so validate it afterwards.
namespace gpufuzz {

/// Hands out names that a program does not use yet.
class NameSource {
 public:
  NameSource() = default;
  explicit NameSource(const Block& block);

  /// `prefix` and a number.
  Name fresh(const std::string& prefix);
  /// Marks a name as used, and returns whether it was free.
  bool claim(const Name& name) { return used_.insert(name).second; }

 private:
  std::unordered_set<Name> used_;
  std::map<std::string, int> counters_;
};

/// Erases statements at any depth; it visits them in the order of the text, and those inside an
/// erased loop too.
void erase_statements(Block& block, const std::function<bool(const Statement&)>& unwanted);

/// Calls `change` on every mention of a name, definitions included.
void for_each_name(Block& block, const std::function<void(Name&)>& change);

/// Makes whatever read `from` read `to`, and removes the drops of both.
void replace_uses(Block& block, const Name& from, const Name& to);

/// Removes whatever mentions a name that is not defined, or is dropped, at that point.
void remove_dangling(Block& block);

/// Removes the value statements on which no output depends.
void remove_dead(Block& block);

/// Removes the other outputs, and whatever only they need.
void keep_outputs(Block& block, const Names& kept);

/// Removes all stress, streams and hints. The outputs keep their values.
void remove_stress(Program& program);

/// Replaces the loop at `block[index]` by one copy of its body for each pass, with drops where
/// the loop let go of values. The outputs keep their values, though perhaps not their names.
void unroll_loop(Block& block, size_t index, NameSource& names);

/// Changes extents by `resize`, along with the slices and the data that depend on them.
void resize_extents(Block& block, const std::function<int64_t(int64_t)>& resize);

/// Changes every extent, and every start, stop and size along an axis, by `move`.
void move_positions(Block& block, const std::function<int64_t(int64_t)>& move);

/// The extents that the text of the block spells out, largest first.
std::vector<int64_t> extents_in(const Block& block);

}  // namespace gpufuzz
