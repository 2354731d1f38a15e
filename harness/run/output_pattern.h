#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpufuzz::exec {

/// What the outputs of calm runs have in common. Timings and whatever differed between them are
/// left free, and numbers that differed in their last digits get room for that.
class OutputPattern {
 public:
  /// `outputs` is not empty.
  explicit OutputPattern(const std::vector<std::string>& outputs);

  /// Why no output can be held against these, if that is so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

  /// The words and numbers that differed between the outputs.
  size_t varying() const { return varying_; }

  /// The lines in which something is not compared at all, with each such part in [[ ]]. Of lines
  /// that differ only in their numbers, it has the first.
  std::vector<std::string> ignored() const;

  struct Difference {
    std::string description;
    bool cut_short = false;  ///< What is there is right, but lines are missing.
  };

  /// The first one, if there is any.
  std::optional<Difference> difference(const std::string& output) const;

  /// A number, or the text between numbers, within a word.
  struct Piece {
    std::string text;
    bool is_number = false;
    double value = 0;
    double room = 0;  ///< How far a number may lie from `value`.
  };
  /// Empty if anything goes.
  using Word = std::vector<Piece>;
  struct Line {
    std::string text;
    std::vector<Word> words;
    bool free = false;
  };

 private:
  void learn(Line& line, const Line& other);
  void share_rounding_room();

  std::vector<Line> lines_;
  bool any_order_ = false;
  size_t varying_ = 0;
  double rounding_ = 0;  ///< The most relative room that any number needed.
  std::optional<std::string> obstacle_;
};

}  // namespace gpufuzz::exec
