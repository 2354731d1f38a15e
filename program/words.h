#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "program/case.h"

namespace gpufuzz {

/// The words of one line of a case, taken from the front. Every method throws InputError on a
/// word that is missing or malformed.
class Words {
 public:
  /// Blanks separate words except inside brackets and double quotes; `=`, `|`, `{` and `}` are
  /// words of their own, and `#` starts a comment.
  explicit Words(std::string_view line);

  bool done() const { return next_ == words_.size(); }
  /// Empty past the end.
  std::string_view peek(size_t ahead = 0) const;
  bool contains(std::string_view word) const;
  bool at_key() const { return peek(1) == "="; }

  std::string_view take(const char* what);
  /// Takes the next word if it is this one, in any letter case.
  bool take_if(std::string_view keyword);
  void expect(std::string_view keyword);
  void expect_end() const;

  Name take_name();
  int64_t take_integer(const char* what);
  Type take_type();
  /// The value of `key=value`, if that comes next.
  std::optional<std::string_view> take_key(std::string_view key);

 private:
  std::vector<std::string_view> words_;
  size_t next_ = 0;
};

int64_t parse_integer(std::string_view text);

/// The items of "[a, b]".
std::vector<std::string_view> list_items(std::string_view text);
std::vector<int64_t> parse_integer_list(std::string_view text);

}  // namespace gpufuzz
